architecture:
  cell: lstm
  layers: 2
  width: 512
training:
  num_epochs: 10
  lr: 0.002
  batch_size: 64
output_dir: ${hydra:runtime.output_dir}
