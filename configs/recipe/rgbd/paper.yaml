# @package _global_
recipe:
  steps: null
  epochs: 100
  batch_size: 8
  crop: 384
  flip: true
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.SGD
    _partial_: true
    lr: 5e-3
    fused: true
    momentum: 0.9
    nesterov: true
  schedule:
    _target_: morphoscale.training.recipe.exponential
    _partial_: true
    final_share: 0.02
