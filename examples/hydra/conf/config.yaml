defaults:
  - optim: sgd
  - _self_

data: spirals.csv
epochs: 4
batch_size: 16
width: 32
seed: 0
weights: ${hydra:runtime.output_dir}/weights.pt
