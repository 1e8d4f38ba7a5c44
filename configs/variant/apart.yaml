# @package _global_
# So far apart that the dilation fuses no two shapes on any level.
data:
  gap: 24
