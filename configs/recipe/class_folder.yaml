# @package _global_
# A crop or a mirror image may show another class.
defaults:
  - folder
  - _self_

recipe:
  crop: null
  flip: false
