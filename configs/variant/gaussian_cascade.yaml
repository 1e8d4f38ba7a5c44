# @package _global_
defaults:
  - override /lifting: gaussian_cascade

lifting:
  levels: 5
