# @package _global_
# The same, trained with scale jitter of an octave either way.
defaults:
  - plain_unet
  - _self_

recipe:
  scale_jitter: 1
  jitter_power: 1
