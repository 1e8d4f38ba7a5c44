# @package _global_
# The defaults for a folder of images and masks.
defaults:
  - /model: pyramid_segmenter
  - /recipe: folder
