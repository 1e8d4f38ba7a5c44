# @package _global_
data:
  gap: null
