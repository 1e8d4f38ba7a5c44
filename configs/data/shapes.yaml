# @package _global_
defaults:
  - _self_
  - /model: scale_segmenter
  - /recipe: shapes

data:
  _target_: morphoscale.datasets.Shapes
  holdout: false # true tests on validation data, to choose settings
  train_size: 10000
  validation_size: 16
  test_size: 500
  test_side: 224
  log_uniform: false
  gap: 2 # pixels between shapes; with null they overlap
