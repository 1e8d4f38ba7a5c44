# @package _global_
defaults:
  - override /model: cnn
