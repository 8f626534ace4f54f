# An image classifier, with the optimizer and the scheduler set through LightningCLI.
seed_everything: 7
trainer:
  max_epochs: 30
  devices: 2
  precision: bf16-mixed
  default_root_dir: runs/birds
  callbacks:
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {save_top_k: -1}
    - class_path: lightning.pytorch.callbacks.EarlyStopping
      init_args: {monitor: val_loss, patience: 5}
model:
  class_path: birds.Classifier
  init_args: {width: 64, depth: 4}
data:
  class_path: birds.Photos
  init_args: {batch_size: 128}
optimizer:
  class_path: torch.optim.SGD
  init_args: {lr: 0.05, momentum: 0.9}
lr_scheduler:
  class_path: torch.optim.lr_scheduler.StepLR
  init_args: {step_size: 10, gamma: 0.1}
