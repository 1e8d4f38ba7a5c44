# @package _global_
recipe:
  centre_crop: null
