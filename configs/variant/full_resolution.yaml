# @package _global_
lifting:
  levels: 5
  subsample: false
