# @package _global_
# Training then shows the network shapes that are too large for it.
lifting:
  subsample: true
  levels: [0.5, 1, 2, 4, 8, 16]
