# @package _global_
# The paper gives the data sizes only; the rest is assumed.
defaults:
  - /recipe/base
  - _self_

recipe:
  epochs: 10
