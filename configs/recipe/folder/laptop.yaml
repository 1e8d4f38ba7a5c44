# @package _global_
recipe:
  steps: 1500
  batch_size: 8
  crop: 96
  centre_crop: null
  flip: true
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 1e-2
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.one_cycle
    _partial_: true
