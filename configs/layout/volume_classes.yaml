# @package _global_
# The defaults for a folder with one subfolder of volumes for each class.
defaults:
  - /model: volume_classifier
  - /recipe: volume_classes
