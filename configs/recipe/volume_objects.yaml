# @package _global_
defaults:
  - volumes
  - _self_

recipe:
  batch_size: {laptop: 4, paper: 8}
  crop: {laptop: 32, paper: 64}
  scale_jitter: 1
  jitter_power: 1
  loss: cross_entropy
