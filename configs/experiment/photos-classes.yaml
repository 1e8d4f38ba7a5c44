# @package _global_
# The default for photographs in class folders, against the same backbone without a trained pyramid.
defaults:
  - override /data: pet_breeds

data:
  test_scales: [0.25, 0.5, 1, 2, 4]

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {pyramid: 300, one_level: 360, one_level_jitter: 360, averaged: 360}
recipe:
  steps:
    laptop: ${equal_time.${hydra:runtime.choices.variant}}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,one_level,one_level_jitter,averaged

study:
  title: Three breeds of pets, with the test photos rescaled
  page: photos
  place: 2
  metrics:
    accuracy/0.25: accuracy at ¼
    accuracy/0.5: at ½
    accuracy/1: at 1
    accuracy/2: at 2
    accuracy/4: at 4
  figures:
    breeds: morphoscale.report.against_scale.against_scale
  claims:
    - text: At both ends of the range, the pyramid beats each baseline
      each: {metric: [accuracy/0.25, accuracy/4]}
      higher: {variant: pyramid}
      lower: {variant: [one_level, one_level_jitter, averaged]}
