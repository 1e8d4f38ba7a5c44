# @package _global_
defaults:
  - _self_
  - /layout: masks

data:
  _target_: morphoscale.datasets.Pets
  holdout: false # true tests on validation data, to choose settings
  target: masks
  split_seed: 0
  intensity: relative # each image in a range of its own; absolute keeps calibrated values
