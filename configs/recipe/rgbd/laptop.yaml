# @package _global_
defaults:
  - /recipe/base
  - _self_

recipe:
  steps: 2000
  crop: 192
  flip: true
  optimizer:
    _target_: torch.optim.AdamW
    lr: 3e-3
