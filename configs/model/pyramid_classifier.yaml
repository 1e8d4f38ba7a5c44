# @package _global_
# A Gaussian pyramid in half octaves. Training leaves out the two finest octaves, so that the
# levels which the network learns to rely on still exist for digits a quarter of the size.
defaults:
  - scale_classifier
  - override /lifting: gaussian

lifting:
  levels: [0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16]
  training_levels: [2, 3, 4, 6, 8, 12]
  subsample: true
scale_reduction:
  dropout: 0.5
