# @package _global_
recipe:
  crop: 192
