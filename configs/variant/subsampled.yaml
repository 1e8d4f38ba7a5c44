# @package _global_
# No window is dilated, in pooling or elsewhere.
lifting:
  subsample: true
