# @package _global_
# Trained as one_level, and averaged over the pyramid only when predicting.
defaults:
  - override /scale_reduction: mean

lifting:
  training_levels: [1]
recipe:
  object_radius: null
  scale_jitter: 0
