# @package _global_
defaults:
  - /pooling: morph_general
  - _self_
  - optional /recipe/down_up: ${budget}

model:
  _target_: morphoscale.models.DownUp
  pooling: ${pooling}
  unpooling: ${oc.select:unpooling,null}
  width: 16
  stages: 5
