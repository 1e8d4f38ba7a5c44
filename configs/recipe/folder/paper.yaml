# @package _global_
defaults:
  - laptop
  - _self_

recipe:
  steps: 20000
  crop: 192
