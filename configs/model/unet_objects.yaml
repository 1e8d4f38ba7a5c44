# @package _global_
# For numbered objects: taught on one level at a time which sizes suit it.
defaults:
  - unet_pyramid
  - _self_

model:
  smallest: 8
  largest: 128
lifting:
  training_levels: [1]
scale_reduction:
  keep: true
