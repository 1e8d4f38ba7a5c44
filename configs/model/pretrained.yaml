# @package _global_
# A pretrained network on each level of a pyramid. The levels compete for each pixel.
defaults:
  - /lifting: binomial
  - /pooling: none
  - /scale_reduction: weighted
  - _self_

model:
  _target_: morphoscale.models.pretrained_pyramid
  backbone: resnet18.a1_in1k # a name of timm
  weights: {smoke: none, laptop: null, paper: null} # null downloads them; or a file, or none
  # Larger tensors are not trained: on a CPU, their gradients are slow.
  largest_trained: {smoke: 1000000, laptop: 1000000, paper: null}
  lifting: ${lifting}
  pooling: ${pooling} # a MorphPool in place of the backbone's max pooling
  reduction: ${scale_reduction}
  strides: [4, 32] # the finest and coarsest feature maps that a segmenter reads
  width: 64 # of its decoder
  smallest: 64 # a level with a shorter longer side is left out
  finest: null # finer levels are for small images only; null follows the objects' size
  largest: 512 # a small image, at that level
  overlap: 128 # of tiles, on each level
lifting:
  levels: [0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
  training_levels: [1, 2]
  subsample: true
