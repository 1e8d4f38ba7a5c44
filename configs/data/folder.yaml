# @package _global_
defaults:
  - _self_
  - /layout: masks # or classes, if that is what data.root holds

data:
  _target_: morphoscale.datasets.Folder
  root: ???
  holdout: false # true tests on validation data, to choose settings
  split_seed: 0
  intensity: relative # each image in a range of its own; absolute keeps calibrated values
  masks: null # the name of their folder, or false for classes; null tells from the names
  task: null # classes, for masks whose classes could be taken for objects' numbers
  ignore_255: null # null tells from the masks
  merge_instances: false
  longest_side: 128 # for classification, larger images are shrunk to this
