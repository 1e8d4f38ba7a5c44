# @package _global_
# A Gaussian pyramid in half octaves. Training leaves out its ends, so that whichever levels
# the network learns to rely on still exist for much smaller and much larger digits.
defaults:
  - scale_classifier
  - override /lifting: gaussian

lifting:
  levels: [0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16]
  training_levels: [1.5, 2, 3, 4, 6, 8]
  subsample: true
scale_reduction:
  dropout: 0.3
