# @package _global_
# A Gaussian pyramid in half octaves, whose levels vote.
defaults:
  - scale_segmenter
  - override /lifting: gaussian
  - override /scale_reduction: mean

lifting:
  levels: [1, 1.5, 2, 3, 4, 6, 8, 12, 16]
  subsample: true
scale_reduction:
  dropout: 0.3
