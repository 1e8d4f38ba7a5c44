# @package _global_
scale_reduction:
  dropout: 0
