# @package _global_
defaults:
  - _self_
  - /model: down_up
  - /recipe/rgbd: ${budget}
  - optional /recipe/nyuv2_half: ${budget}

data:
  _target_: morphoscale.datasets.NYUv2Half
  holdout: false # true tests on validation data, to choose settings
  input: depth # or rgb
  target: labels # or depth
  test_size: null
