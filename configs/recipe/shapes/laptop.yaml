# @package _global_
recipe:
  steps: 1400 # with fewer, some seeds are still learning to tell disks from stars
  batch_size: 4
  crop: 96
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
data:
  train_size: 400
