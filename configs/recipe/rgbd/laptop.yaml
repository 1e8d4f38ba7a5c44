# @package _global_
recipe:
  steps: 2000
  batch_size: 8
  crop: 192
  flip: true
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.AdamW
    _partial_: true
    lr: 3e-3
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.one_cycle
    _partial_: true
