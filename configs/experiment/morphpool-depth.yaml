# @package _global_
# Depth auto-encoding.
defaults:
  - optional /recipe/rgbd_sweep: ${budget}
  - override /data: nyuv2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      data.target: depth
      pooling: strided,max,morph_general
