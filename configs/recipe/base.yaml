# @package _global_
# What a recipe is unless it says otherwise.
checkpoint_seconds: {paper: 120}
recipe:
  steps: null # null counts recipe.epochs instead
  batch_size: 8
  crop: null
  flip: false
  turn: false # by random quarter turns
  tilt: 0 # for classes: turned by up to this many degrees
  shift: 0 # for classes: moved by up to this many pixels
  scale_jitter: 0
  jitter_power: 1 # above 1, most samples are rescaled little
  object_radius: null # crops are magnified so that objects have this radius
  blur: 0 # the share of samples that look enlarged from a smaller image
  backbone_rate: 0.1 # the learning rate of pretrained weights, as a share of the optimiser's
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
