# @package _global_
# Equivariance against scale jitter, on disks and stars.

# Steps that take about equally long on two CPU cores.
equal_time:
  laptop: &steps {best_segmenter: 2000, unet: 2200, cnn: 6000}
  paper: *steps
recipe:
  steps: ${oc.select:equal_time.${budget}.${variant},6}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      variant: best_segmenter,unet,cnn
      recipe.scale_jitter: 0,2
