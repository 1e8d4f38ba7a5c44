# @package _global_
# The runs whose structuring functions and predictions are drawn.
defaults:
  - override /data: nyuv2

# As in MorphPool's two tables, whose runs these are.
recipe:
  steps: {laptop: 5000}
data:
  validate: {smoke: true, laptop: true}

hydra:
  sweeper:
    params:
      seed: "0"
      pooling: strided,max,morph_parabolic,morph_general

study:
  title: "MorphPool: figures"
  page: papers
  place: 9
  source: Groenendijk, Dorst and Gevers, MorphPool, BMVC 2022 (the poster).
  data_sets: [nyuv2, nyuv2_half, sunrgbd, stanford2d3ds]
  figures:
    steps: morphoscale.report.morphpool_figures.steps
    structuring_functions: morphoscale.report.morphpool_figures.structuring_functions
    predictions: morphoscale.report.morphpool_figures.predictions
