# @package _global_
# The Gaussian's σ is 0.7 of a level's spacing, not 0.25, and the dilation starts twice as wide.
lifting:
  c: 8
