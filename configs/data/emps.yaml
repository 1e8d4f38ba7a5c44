# @package _global_
defaults:
  - _self_
  - /layout: masks

data:
  _target_: morphoscale.datasets.EMPS
  holdout: false # true tests on validation data, to choose settings
  train_size: null # a number keeps only that many training images, chosen by split_seed
  merge_instances: false # true segments the objects as one class
  split_seed: 0
  intensity: relative # each image in a range of its own; absolute keeps calibrated values
