# @package _global_
# Sangalli's Fig. 1 shows the feature maps of this CNN.
defaults:
  - optional /recipe/digits_sweep: ${budget}
  - override /data: mnist_large_scale

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: "0"
      variant: cnn
