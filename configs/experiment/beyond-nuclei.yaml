# @package _global_
# Equivariance against scale jitter, trained on small nuclei only.
defaults:
  - override /data: nuclei

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {best_segmenter: 800, dilation: 500, unet: 860, cnn: 2500}
recipe:
  steps:
    smoke: 6
    laptop: &equal_time ${equal_time.${hydra:runtime.choices.variant}}
    paper: *equal_time

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: best_segmenter,dilation,unet,cnn
      recipe.scale_jitter: 0,2

study:
  title: Nuclei, trained on those under 15 pixels, with and without scale jitter (in octaves)
  page: beyond
  place: 4
  shows_time: true
  metrics:
    iou/small: IoU, under 15 px
    iou/medium: IoU, 15 to 30 px
    iou/large: IoU, 30 px and more
  claims:
    - text: Without jitter, equivariance beats the baselines
      each: {metric: iou/large, recipe.scale_jitter: 0}
      higher: {variant: best_segmenter}
      lower: {variant: [unet, cnn]}
    - text: Equivariance without jitter beats the baselines with it
      each: {metric: iou/large}
      higher: {variant: best_segmenter, recipe.scale_jitter: 0}
      lower: {variant: [unet, cnn], recipe.scale_jitter: 2}
