# @package _global_
defaults:
  - /pooling: morph_general
  - _self_

model:
  _target_: morphoscale.models.DownUp
  pooling: ${pooling}
  unpooling: ${oc.select:unpooling,null}
  width: {smoke: 16, laptop: 16, paper: 64}
  stages: 5
