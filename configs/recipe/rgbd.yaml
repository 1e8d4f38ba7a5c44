# @package _global_
defaults:
  - base
  - _self_

recipe:
  steps: {smoke: 6, laptop: 2000}
  epochs: {paper: 100}
  batch_size: {smoke: 2}
  crop: {smoke: 64, laptop: 192, paper: 384}
  flip: true
  optimizer:
    smoke: &adamw {_target_: torch.optim.AdamW, lr: 3e-3}
    laptop: *adamw
    paper: {_target_: torch.optim.SGD, lr: 5e-3, momentum: 0.9, nesterov: true}
  schedule:
    paper: {_target_: morphoscale.training.recipe.exponential, final_share: 0.02}
data:
  test_size: {smoke: 3}
