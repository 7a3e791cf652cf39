name: auto
description: A moving average of the network labels the unlabeled images at every step, and the network learns the confident
  part of those labels on strongly augmented copies. Images unlike every labeled one are excluded.
dataset_dir: null
output_dir: null
steps: null
minutes: null
seed: 0
resume: false
recipe: planned
network: null
encoder: null
weights: true
init_from: null
labeled: null
unlabeled: null
fold: null
screen: true
precision: auto
compile: false
checkpoint_every: null
validations: 4
settings: {}
method:
  _target_: monai_ssl.methods.Auto
  _mode_: callable
  weight: 1.0
  threshold: 0.6
pseudo_labels:
  start: 0.2
  interval: 0.35
  momentum: 0.0
imports:
- $import monai_ssl.bundle as bundle
- $import monai_ssl.hardware as hardware
bundle_root: $bundle.root()
device: $hardware.pick_device()
start_time: null
context:
  _target_: monai_ssl.bundle.create_context
  name: '@name'
  description: '@description'
  dataset_dir: '@dataset_dir'
  output_dir: '@output_dir'
  steps: '@steps'
  minutes: '@minutes'
  seed: '@seed'
  resume: '@resume'
  recipe: '@recipe'
  network: '@network'
  encoder: '@encoder'
  weights: '@weights'
  init_from: '@init_from'
  labeled: '@labeled'
  unlabeled: '@unlabeled'
  fold: '@fold'
  screen: '@screen'
  precision: '@precision'
  compile: '@compile'
  checkpoint_every: '@checkpoint_every'
  validations: '@validations'
  settings: '@settings'
  method: '@method'
  pseudo_labels: '@pseudo_labels'
  device: '@device'
  start_time: '@start_time'
network_def:
  _target_: monai_ssl.bundle.create_network
  context: '@context'
train:
  dataset: $@context.sampler
  inferer:
    _target_: SimpleInferer
  handlers:
  - _target_: monai_ssl.handlers.PeriodicValidationHandler
    count: '@validations'
  - _target_: monai_ssl.handlers.TensorBoardHandler
  - _target_: monai_ssl.handlers.CheckpointHandler
    interval_steps: '@checkpoint_every'
  - _target_: monai_ssl.handlers.ProgressBarHandler
  trainer:
    _target_: monai_ssl.bundle.create_trainer
    context: '@context'
    network: '@network_def'
    handlers: '@train::handlers'
    max_epochs: 1000000000
    epoch_length: 50
initialize:
- $bundle.check_config()
- $@context.initialize()
run:
- $bundle.run_training(@train::trainer)
