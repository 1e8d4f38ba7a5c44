# @package _global_
# The paper gives the data sizes only; the rest is assumed.
defaults:
  - base
  - _self_

recipe:
  steps: {smoke: 6, laptop: 1400} # with fewer, some seeds are still learning to tell disks from stars
  epochs: {paper: 10}
  batch_size: {smoke: 4, laptop: 4}
  crop: {smoke: 48, laptop: 96}
data:
  train_size: {smoke: 8, laptop: 400}
  validation_size: {smoke: 1}
  test_size: {smoke: 3}
