# @package _global_
# Equivariance against scale jitter, on MNIST Large Scale.
defaults:
  - override /data: mnist_large_scale

# Steps that take about equally long on two CPU cores.
equal_time:
  laptop: &steps {best_classifier: 4000, cnn: 6000}
  paper: *steps
recipe:
  steps: ${oc.select:equal_time.${budget}.${variant},6}
  centre_crop: [28, 80]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      variant: best_classifier,cnn
      recipe.scale_jitter: 0,2
