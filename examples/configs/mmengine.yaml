# A classifier whose second scheduler has no end of its own.
work_dir: runs/birds
model:
  type: ImageClassifier
  backbone: {type: ResNet, depth: 18}
  head: {type: LinearClsHead, in_channels: 512, num_classes: 200}
train_dataloader:
  batch_size: 64
  dataset: {type: CustomDataset, data_root: data/birds}
optim_wrapper:
  optimizer: {type: SGD, lr: 0.05, momentum: 0.9}
param_scheduler:
  - {type: LinearLR, start_factor: 0.1, end: 3}
  - {type: CosineAnnealingLR, begin: 3}
train_cfg: {by_epoch: true, max_epochs: 40, val_interval: 5}
default_hooks:
  logger: {type: LoggerHook, interval: 20}
  checkpoint: {type: CheckpointHook, interval: 5}
randomness: {seed: 3}
