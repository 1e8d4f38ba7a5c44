# @package _global_
# A crop or a mirror image may show another class.
defaults:
  - finetune
  - _self_

recipe:
  steps: {smoke: 3, laptop: 300, paper: 10000}
  crop: null
  flip: false
  scale_jitter: 0.5
  blur: 0.5
  backbone_rate: 0.01 # the new head learns first, so that its errors do not spoil the features
  optimizer:
    lr: 1e-2
data:
  longest_side: 224
