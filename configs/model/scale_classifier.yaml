# @package _global_
defaults:
  - /lifting: dilation
  - /pooling: strided
  - /scale_reduction: max
  - _self_

model:
  _target_: morphoscale.models.ScaleClassifier
  lifting: ${lifting}
  pooling: ${pooling}
  reduction: ${scale_reduction}
  widths: [16, 16, 32, 32, 64]
  scale_size: 1
