# An overlay on the train config. It scores the run in output_dir, or this bundle's own weights, on one split.
split: validation
weights: false
evaluated_run: $bundle.get_evaluated_run(@output_dir, @bundle_root)
validate:
  handlers:
    - _target_: CheckpointLoader
      load_path: $str(@evaluated_run.model)
      load_dict: {model: "@network_def"}
      map_location: "@device"
  evaluator:
    _target_: monai_ssl.bundle.create_evaluator
    context: "@context"
    network: "@network_def"
    run: "@evaluated_run"
    split: "@split"
    handlers: "@validate::handlers"
run:
  - $bundle.run_evaluation(@validate::evaluator)
