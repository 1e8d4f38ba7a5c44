# @package _global_
# A U-Net as deep as that of unet_pyramid, trained at the images' own size.
defaults:
  - unet
  - _self_

model:
  poolings: 2
recipe:
  object_radius: null
  scale_jitter: 0
