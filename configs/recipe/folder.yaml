# @package _global_
defaults:
  - base
  - _self_

recipe:
  steps: {smoke: 6, laptop: 1500, paper: 20000}
  batch_size: {smoke: 2}
  crop: {smoke: 48, laptop: 96, paper: 192}
  centre_crop: null
  flip: true
