# @package _global_
defaults:
  - finetune
  - _self_

recipe:
  steps: {smoke: 3, laptop: 600, paper: 10000}
  crop: {smoke: 64, laptop: 160, paper: 256}
  object_radius: 32
  scale_jitter: 1
  blur: 0.2
