# @package _global_
lifting:
  levels: 5
