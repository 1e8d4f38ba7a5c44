# @package _global_
# As in the authors' code, without its early stopping.
defaults:
  - /recipe/base
  - _self_

recipe:
  epochs: 50
  batch_size: 200
  centre_crop: null
  schedule:
    _target_: morphoscale.training.recipe.exponential
    final_share: 0.0769 # 0.95 for each of 50 epochs
