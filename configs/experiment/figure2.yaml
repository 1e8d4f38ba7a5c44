# @package _global_
# Sangalli's Fig. 2: MNIST Large Scale.
defaults:
  - optional /recipe/digits_sweep: ${budget}
  - override /data: mnist_large_scale

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
      variant: gaussian,dilation,closing,identity,cnn
