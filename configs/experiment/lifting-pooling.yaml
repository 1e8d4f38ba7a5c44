# @package _global_
# Both papers together, on disks and stars.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      lifting: gaussian,dilation
      pooling: none,strided,max,morph_flat,morph_parabolic,morph_general
