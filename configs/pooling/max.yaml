# @package _global_
defaults:
  - /unpooling: max
  - _self_

pooling:
  _target_: morphoscale.nn.MorphPool2d
  _partial_: true
  kernel_size: 2
  structure:
    _target_: morphoscale.nn.FlatStructure
    _partial_: true
