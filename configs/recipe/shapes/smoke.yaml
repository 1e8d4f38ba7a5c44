# @package _global_
defaults:
  - laptop
  - _self_

recipe:
  steps: 6
  crop: 48
data:
  train_size: 8
  validation_size: 1
  test_size: 3
