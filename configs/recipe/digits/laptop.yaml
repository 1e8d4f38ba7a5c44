# @package _global_
recipe:
  steps: 1200
  batch_size: 32
  crop: null
  centre_crop: null
  flip: false
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 1e-2
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.one_cycle
    _partial_: true
data:
  test_size: 2000
