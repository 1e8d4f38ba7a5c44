# @package _global_
# The defaults for a folder of volumes whose masks number their objects.
defaults:
  - /model: unet_objects
  - /recipe: volume_objects
