# @package _global_
# Equivariance against scale jitter, trained on small nuclei only.
defaults:
  - override /data: nuclei

# Steps that take about equally long on two CPU cores.
equal_time:
  laptop: &steps {best_segmenter: 800, dilation: 500, unet: 860, cnn: 2500}
  paper: *steps
recipe:
  steps: ${oc.select:equal_time.${budget}.${variant},6}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
      variant: best_segmenter,dilation,unet,cnn
      recipe.scale_jitter: 0,2
