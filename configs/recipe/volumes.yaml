# @package _global_
# No mirroring, which would exchange left and right.
defaults:
  - folder
  - _self_

checkpoint_seconds: 30
recipe:
  steps: {smoke: 3, laptop: 2600, paper: 40000}
  batch_size: {laptop: 2, paper: 4}
  crop: {smoke: 16, laptop: 40, paper: 80}
  flip: false
  object_radius: 5
  scale_jitter: 0.6
  jitter_power: 3 # the network learns one size well, and leaves the others to other levels
  blur: 0.3
  loss: cross_entropy_and_dice
  optimizer:
    _target_: torch.optim.AdamW
    lr: 1e-2
