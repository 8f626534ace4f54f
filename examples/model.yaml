architecture:
  cell: lstm
  layers: 2
  width: 512
training:
  num_epochs: 10
  lr: 2e-3
  batch_size: 64
output_dir: /runs/monday
