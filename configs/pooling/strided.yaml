# @package _global_
defaults:
  - /unpooling: bilinear
  - _self_

pooling:
  _target_: morphoscale.nn.StridedPool2d
  _partial_: true
