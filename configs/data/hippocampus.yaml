# @package _global_
defaults:
  - _self_
  - /layout: volume_masks

data:
  _target_: morphoscale.datasets.Hippocampus
  holdout: false # true tests on validation data, to choose settings
  test_scales: null # such as [0.5,1,2]: test on the images rescaled by each
  test_voxel_sizes: null # such as [[2,1,1]]: also test on volumes resampled to each, in mm
  split_seed: 0
  intensity: relative # each image in a range of its own; absolute keeps calibrated values
