# @package _global_
# Each filter spans two levels.
model:
  scale_size: 2
