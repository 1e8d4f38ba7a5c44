# @package _global_
# The classifier that holds best across scales.
defaults:
  - override /data: mnist_large_scale
  - override /variant: best_classifier

steps_by_budget: {smoke: 6, laptop: 4000, paper: 12500}
recipe:
  steps: ${steps_by_budget.${budget}}
  centre_crop: [28, 80] # no rescaling; it teaches that the frame can cut a digit off
