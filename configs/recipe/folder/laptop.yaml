# @package _global_
defaults:
  - /recipe/base
  - _self_

recipe:
  steps: 1500
  crop: 96
  centre_crop: null
  flip: true
