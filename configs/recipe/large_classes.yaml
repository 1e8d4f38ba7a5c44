# @package _global_
# A crop or a mirror image may show another class.
defaults:
  - finetune
  - _self_

recipe:
  steps: {smoke: 3, laptop: 400, paper: 10000}
  crop: null
  flip: false
  scale_jitter: 0.5
  blur: 0.3
data:
  longest_side: 224
