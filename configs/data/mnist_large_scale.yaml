# @package _global_
defaults:
  - _self_
  - /model: scale_classifier
  - /recipe: digits

data:
  _target_: morphoscale.datasets.MNISTLargeScale
  holdout: false # true tests on validation data, to choose settings
  train_scale: 2
  validation_size: 500
  test_size: 10000
