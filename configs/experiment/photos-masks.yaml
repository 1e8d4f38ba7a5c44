# @package _global_
# The default for photographs with masks, against the same backbone without a trained pyramid.
defaults:
  - override /data: pets

data:
  test_scales: [0.25, 0.5, 1, 2, 4]

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {pyramid: 600, one_level: 950, one_level_jitter: 950, averaged: 950}
recipe:
  steps:
    laptop: ${equal_time.${hydra:runtime.choices.variant}}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,one_level,one_level_jitter,averaged

study:
  title: Segmenting pets, with the test photos rescaled
  page: photos
  place: 1
  metrics:
    iou/0.25: mIoU at ¼
    iou/0.5: at ½
    iou/1: at 1
    iou/2: at 2
    iou/4: at 4
  figures:
    pets: morphoscale.report.against_scale.against_scale
  claims:
    - text: At both ends of the range, the pyramid beats each baseline
      each: {metric: [iou/0.25, iou/4]}
      higher: {variant: pyramid}
      lower: {variant: [one_level, one_level_jitter, averaged]}
