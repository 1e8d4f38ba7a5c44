# @package _global_
defaults:
  - /unpooling: morph_parabolic
  - _self_

pooling:
  _target_: morphoscale.nn.MorphPool2d
  _partial_: true
  kernel_size: 3
  structure:
    _target_: morphoscale.nn.ParabolicStructure
    _partial_: true
