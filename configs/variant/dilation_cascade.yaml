# @package _global_
defaults:
  - override /lifting: dilation_cascade

lifting:
  levels: 5
