# @package _global_
# Sangalli's Fig. 3 shows the predictions of these two runs of Table 1.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: "0"
      variant: dilation,gaussian
