# @package _global_
defaults:
  - laptop
  - _self_

recipe:
  steps: 6
  batch_size: 4
data:
  validation_size: 4
  test_size: 5
