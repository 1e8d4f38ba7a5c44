# @package _global_
defaults:
  - laptop
  - _self_

recipe:
  steps: 6
  batch_size: 2
  crop: 48
