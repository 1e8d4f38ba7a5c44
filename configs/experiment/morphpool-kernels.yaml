# @package _global_
# MorphPool's structuring functions.
defaults:
  - optional /recipe/rgbd_sweep: ${budget}
  - override /data: nyuv2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      pooling: morph_flat,morph_parabolic,morph_general
