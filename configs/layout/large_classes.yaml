# @package _global_
# The defaults for a folder with one subfolder of large images for each class.
defaults:
  - /model: pretrained
  - /recipe: large_classes
