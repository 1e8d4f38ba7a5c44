# @package _global_
# The paper gives the data sizes only; the rest is assumed.
recipe:
  steps: null
  epochs: 10
  batch_size: 8
  crop: null
  flip: false
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 1e-2
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.one_cycle
    _partial_: true
