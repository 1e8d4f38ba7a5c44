# @package _global_
# For numbered objects: finer and shallower, and taught on one level at a time which sizes suit it.
defaults:
  - pretrained
  - _self_

model:
  strides: [2, 16]
  smallest: 32
  largest: 768
  overlap: 64
lifting:
  training_levels: [1]
scale_reduction:
  keep: true
