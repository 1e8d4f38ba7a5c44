# @package _global_
# The defaults for a folder of volumes and their masks.
defaults:
  - /model: unet_pyramid
  - /recipe: volumes
