# @package _global_
# The runs whose structuring functions and predictions are drawn.
defaults:
  - optional /recipe/rgbd_sweep: ${budget}
  - override /data: nyuv2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: "0"
      pooling: strided,max,morph_parabolic,morph_general
