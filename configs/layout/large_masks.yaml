# @package _global_
# The defaults for a folder of images and masks of large objects, such as photographs.
defaults:
  - /model: pretrained
  - /recipe: large_masks
