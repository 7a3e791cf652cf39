# On top of the train config: scores the weights of the run in output_dir, or this bundle's own, on one split.
split: validation
weights: false
validate::evaluator:
  _target_: monai_ssl.engines.Validator
  pipeline: "@validate::pipeline"
  dataset: "@dataset"
  split: "@split"
  handlers: "@validate::handlers"
validate::handlers:
  - _target_: CheckpointLoader
    load_path: "$str(@output_dir or @bundle_root) + '/models/model.pt'"
    load_dict: {model: "$@method.model"}
    map_location: "@device"
run:
  - $bundle.print_scores(@validate::evaluator)
