# Under torchrun, the train config selects each process's GPU and joins the process group. This overlay leaves it.
finalize:
  - $@context.finalize()
