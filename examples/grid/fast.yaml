training:
  num_epochs: 3
  lr: 0.1
