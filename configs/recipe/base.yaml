# @package _global_
# What a recipe is unless it says otherwise.
checkpoint_seconds: {paper: 120}
recipe:
  steps: null # null counts recipe.epochs instead
  batch_size: 8
  crop: null
  flip: false
  scale_jitter: 0
  loss: cross_entropy # or dice, or a _target_; for depth this stands for the squared error
  class_weights: null
  optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 1e-2
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.one_cycle
    _partial_: true
