# @package _global_
# One change at a time to the best segmenter, in short runs scored on validation scenes.
defaults:
  - override /variant: best_segmenter

steps_by_budget: {smoke: 6, laptop: 800, paper: 8000}
recipe:
  steps: ${steps_by_budget.${budget}}
scenes_by_budget: {smoke: 3, laptop: 150, paper: 500}
data:
  holdout: true
  test_size: ${scenes_by_budget.${budget}}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      ablation: none,octaves_only,full_resolution,no_dropout,max,logsumexp,softmax,dilation,top_hat,self_dual,gaussian_cascade,dilation_cascade,pooled,pooled_skip
