# @package _global_
# MorphPool against linear sampling and standard pooling.
defaults:
  - optional /recipe/rgbd_sweep: ${budget}
  - override /data: nyuv2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      data.input: depth,rgb
      pooling: strided,max,morph_general
