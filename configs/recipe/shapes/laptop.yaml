# @package _global_
defaults:
  - /recipe/base
  - _self_

recipe:
  steps: 1400 # with fewer, some seeds are still learning to tell disks from stars
  batch_size: 4
  crop: 96
data:
  train_size: 400
