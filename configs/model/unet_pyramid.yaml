# @package _global_
# Our U-Net on each level of a pyramid, from scratch. The levels compete for each voxel.
defaults:
  - /lifting: binomial
  - /scale_reduction: weighted
  - _self_

model:
  _target_: morphoscale.models.unet_pyramid
  lifting: ${lifting}
  reduction: ${scale_reduction}
  width: {smoke: 4, laptop: 16, paper: 32}
  poolings: 2
  smallest: 16 # a level with a shorter longest side is left out
  finest: null # finer levels are for small volumes only; null follows the objects' size
  largest: 80 # a small volume, at that level
  finest_alone: 0.9 # the share of training steps on level 1 only, which must learn to stand alone
lifting:
  levels: [0.5, 1, 2, 4, 8, 16]
  training_levels: [1, 2]
  subsample: true
