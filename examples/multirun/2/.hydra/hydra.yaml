hydra:
  job:
    name: train
