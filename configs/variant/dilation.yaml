# @package _global_
defaults:
  - override /lifting: dilation
