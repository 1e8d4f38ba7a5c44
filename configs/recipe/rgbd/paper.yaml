# @package _global_
defaults:
  - /recipe/base
  - _self_

recipe:
  epochs: 100
  crop: 384
  flip: true
  optimizer:
    _target_: torch.optim.SGD
    lr: 5e-3
    momentum: 0.9
    nesterov: true
  schedule:
    _target_: morphoscale.training.recipe.exponential
    final_share: 0.02
