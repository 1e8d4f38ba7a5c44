# @package _global_
defaults:
  - /lifting: dilation
  - /pooling: none
  - /scale_reduction: max
  - _self_

model:
  _target_: morphoscale.models.ScaleSegmenter
  lifting: ${lifting}
  pooling: ${pooling}
  unpooling: ${oc.select:unpooling,null}
  reduction: ${scale_reduction}
  width: 16
  scale_size: 1
  skip: false
