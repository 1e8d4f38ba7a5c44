# @package _global_
defaults:
  - override /lifting: top_hat
