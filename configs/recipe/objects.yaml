# @package _global_
defaults:
  - finetune
  - _self_

recipe:
  steps: {smoke: 3, laptop: 3500, paper: 40000}
  crop: {smoke: 64, laptop: 128, paper: 192}
  object_radius: 10
  scale_jitter: 1
  turn: true
  blur: 0.1
  backbone_rate: 0.5 # micrographs are far from what it was trained on
  optimizer:
    lr: 2e-3
