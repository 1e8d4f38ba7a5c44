# @package _global_
# The defaults for a folder with one subfolder for each class.
defaults:
  - /model: scale_classifier
  - /recipe: class_folder
