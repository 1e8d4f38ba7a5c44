# @package _global_
defaults:
  - /recipe/base
  - _self_

recipe:
  steps: 1200
  batch_size: 32
  centre_crop: null
data:
  test_size: 2000
