# @package _global_
# Sangalli's Table 1: disks and stars.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(10)
      variant: gaussian,dilation,closing,identity,unet,cnn
