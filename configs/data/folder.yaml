# @package _global_
defaults:
  - _self_
  - /layout: masks # or another, by what data.root holds

data:
  _target_: morphoscale.datasets.Folder
  root: ???
  holdout: false # true tests on validation data, to choose settings
  split_seed: 0
  intensity: relative # each image in a range of its own; absolute keeps calibrated values
  masks: null # the name of their folder, coco for COCO JSON, or false for classes; null tells from the names
  task: null # what the masks hold: classes, or numbered instances; null tells from the masks
  stack: null # depth reads the pages of a TIFF that does not name them as a volume
  ignore_255: null # null tells from the masks
  merge_instances: false
  test_scales: null # such as [0.5,1,2]: test on the images rescaled by each
  test_voxel_sizes: null # such as [[2,1,1]]: also test on volumes resampled to each, in mm
  longest_side: 128 # for classification, larger images are shrunk to this
