# @package _global_
# Equivariance against scale jitter, on disks and stars.

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {best_segmenter: 2000, unet: 2200, cnn: 6000}
recipe:
  steps:
    smoke: 6
    laptop: &equal_time ${equal_time.${hydra:runtime.choices.variant}}
    paper: *equal_time

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: best_segmenter,unet,cnn
      recipe.scale_jitter: 0,2

study:
  title: Disks and stars, with and without scale jitter (in octaves)
  page: beyond
  place: 2
  shows_time: true
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
  claims:
    - text: Without jitter, equivariance beats the baselines
      each: {metric: iou/0.25-4, recipe.scale_jitter: 0}
      higher: {variant: best_segmenter}
      lower: {variant: [unet, cnn]}
    - text: Equivariance without jitter beats the baselines with it
      each: {metric: iou/0.25-4}
      higher: {variant: best_segmenter, recipe.scale_jitter: 0}
      lower: {variant: [unet, cnn], recipe.scale_jitter: 2}
