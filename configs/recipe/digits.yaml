# @package _global_
# The paper's budget is as in the authors' code, without its early stopping.
defaults:
  - base
  - _self_

recipe:
  steps: {smoke: 6, laptop: 1200}
  epochs: {paper: 50}
  batch_size: {smoke: 4, laptop: 32, paper: 200}
  centre_crop: null
  schedule:
    paper:
      _target_: morphoscale.training.recipe.exponential
      final_share: 0.0769 # 0.95 for each of 50 epochs
data:
  validation_size: {smoke: 4}
  test_size: {smoke: 5, laptop: 2000}
