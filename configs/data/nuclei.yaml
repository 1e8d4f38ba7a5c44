# @package _global_
defaults:
  - _self_
  - /model: scale_segmenter
  - /recipe: folder

data:
  _target_: morphoscale.datasets.Nuclei
  holdout: false # true tests on validation data, to choose settings
