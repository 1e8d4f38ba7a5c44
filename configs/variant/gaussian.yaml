# @package _global_
defaults:
  - override /lifting: gaussian
