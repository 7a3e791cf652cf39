# Under torchrun, train.yaml already gives each process its GPU and joins the group. This overlay also leaves it.
finalize:
  - $ranks.leave()
