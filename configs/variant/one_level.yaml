# @package _global_
# The pretrained network on the image alone, trained at the images' own size.
lifting:
  levels: [1]
  training_levels: null
recipe:
  object_radius: null
  scale_jitter: 0
