# @package _global_
defaults:
  - override /scale_reduction: mean
