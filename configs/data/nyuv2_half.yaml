# @package _global_
defaults:
  - _self_
  - /model: down_up
  - /recipe: nyuv2_half

data:
  _target_: morphoscale.datasets.NYUv2Half
  holdout: false # true tests on validation data, to choose settings
  validate: false # true keeps a tenth of the training frames for validation curves
  input: depth # or rgb
  target: labels # or depth
  test_size: null
