# @package _global_
# Equivariance against scale jitter, on MNIST Large Scale.
defaults:
  - override /data: mnist_large_scale

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {best_classifier: 4000, cnn: 6000}
recipe:
  steps:
    smoke: 6
    laptop: &equal_time ${equal_time.${hydra:runtime.choices.variant}}
    paper: *equal_time
  centre_crop: [28, 80]

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: best_classifier,cnn
      recipe.scale_jitter: 0,2

study:
  title: MNIST Large Scale, with and without scale jitter (in octaves)
  page: beyond
  place: 3
  shows_time: true
  metrics:
    accuracy/0.500: accuracy at 0.5
    accuracy/1.000: accuracy at 1
    accuracy/2.000: accuracy at 2
    accuracy/4.000: accuracy at 4
    accuracy/8.000: accuracy at 8
    accuracy/*: all scales
  claims:
    - text: Without jitter, equivariance beats the baselines
      each: {metric: accuracy/*, recipe.scale_jitter: 0}
      higher: {variant: best_classifier}
      lower: {variant: cnn}
    - text: Equivariance without jitter beats the baselines with it
      each: {metric: accuracy/*}
      higher: {variant: best_classifier, recipe.scale_jitter: 0}
      lower: {variant: cnn, recipe.scale_jitter: 2}
