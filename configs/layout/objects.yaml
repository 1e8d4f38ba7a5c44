# @package _global_
# The defaults for a folder whose masks number their objects.
defaults:
  - /model: pretrained_objects
  - /recipe: objects
