# @package _global_
lifting:
  training_levels: null
