name: ict
description: 'Interpolation consistency training (Verma et al., 2019): a blend of two unlabelled images must give the
  same blend of the teacher''s predictions.'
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
screen: false
settings: {}
precision: auto
compile: false
checkpoint_every: null
validations: 4
method:
  _target_: monai_ssl.methods.Ict
  network: '@network_def'
  plan: '@plan'
  weight: 0.1
  ship: student
pseudo_labels:
  _target_: monai_ssl.handlers.PseudoLabelUpdate
  _disabled_: true
  store: '@store'
  images: $@cache.unlabeled
  skip: $@cache.outliers
  teacher: $@method.model
  inferer: '@train::inferer'
  interval: $@plan.update_interval
  batch: $@plan.unlabeled_batch
  keep_largest: $@plan.keep_largest
  connected: $@plan.connected
imports:
- $import monai_ssl.bundle as bundle
- $import monai_ssl.data as data
- $import monai_ssl.hardware as hardware
- $import monai_ssl.ranks as ranks
bundle_root: $bundle.root()
device: $hardware.pick_device()
folder:
  _target_: monai_ssl.RunFolder
  path: '@output_dir'
dataset:
  _target_: monai_ssl.data.open_dataset
  folder: '@dataset_dir'
  labeled: '@labeled'
  unlabeled: '@unlabeled'
budget:
  _target_: monai_ssl.data.Budget
  speed: $data.device_speed(@device)
  minutes: '@minutes'
  steps: '@steps'
plan:
  _target_: monai_ssl.data.make_plan
  dataset: '@dataset'
  recipe: '@recipe'
  network: '@network'
  encoder: '@encoder'
  budget: '@budget'
  settings: '@settings'
  begun: $@folder.begun_plan()
pretrained: $@dataset is not None and @weights
network_def:
  _target_: monai_ssl.bundle.create_network
  spec: $@plan.network
  pretrained: '@pretrained'
  init_from: '@init_from'
cache:
  _target_: monai_ssl.data.Cache
  dataset: '@dataset'
  plan: '@plan'
  folder: $@folder.cache
  screen: '@screen'
store:
  _target_: monai_ssl.data.PseudoLabelStore
  folder: $@folder.pseudo_labels
train:
  dataset:
    _target_: monai_ssl.data.Batches
    cache: '@cache'
    plan: '@plan'
    device: '@device'
    store: '@store'
  inferer:
    _target_: monai_ssl.bundle.create_inferer
    plan: '@plan'
  handlers:
  - _target_: monai_ssl.handlers.EmaTeacher
    _disabled_: $not hasattr(@method, 'teacher')
    student: '@network_def'
    teacher: $getattr(@method, 'teacher', None)
    horizon: $@plan.ema_horizon
  - '%pseudo_labels'
  - _target_: monai_ssl.handlers.Validation
    validator: '@validate::evaluator'
    times: '@validations'
  - _target_: monai_ssl.handlers.TensorBoard
  - _target_: monai_ssl.handlers.Checkpoint
    settings: $bundle.run_settings()
    every: '@checkpoint_every'
  - _target_: monai_ssl.handlers.Progress
  - _target_: monai_ssl.bundle.BundleWriter
    config: $bundle.running_config()
  trainer:
    _target_: monai_ssl.engines.SemiSupervisedTrainer
    clock: '@clock'
    method: '@method'
    batches: '@train::dataset'
    folder: '@folder'
    handlers: '@train::handlers'
    seed: '@seed'
    resume: '@resume'
    precision: '@precision'
    compile: '@compile'
    max_epochs: 1000000000
    epoch_length: 50
clock:
  _target_: monai_ssl.engines.Clock
  steps: $@steps or @plan.steps
  minutes: '@minutes'
  started: '@started'
started: null
validate:
  pipeline:
    _target_: monai_ssl.bundle.create_pipeline
    plan: '@plan'
    network: $@method.model
    device: '@device'
  evaluator:
    _target_: monai_ssl.engines.Validator
    pipeline: '@validate::pipeline'
    dataset: '@dataset'
initialize:
- $bundle.check_config()
- $ranks.join(hardware.pick_device(@device))
- $bundle.seed_torch(@seed)
run:
- $@train::trainer.run()
