# @package _global_
# The segmenter that holds best across scales.
defaults:
  - override /variant: best_segmenter

steps_by_budget: {smoke: 6, laptop: 2000, paper: 20000}
recipe:
  steps: ${steps_by_budget.${budget}}
