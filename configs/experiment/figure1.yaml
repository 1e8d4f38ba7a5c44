# @package _global_
# Sangalli's Fig. 1 shows the feature maps of this CNN.
defaults:
  - override /data: mnist_large_scale

recipe:
  steps: {laptop: 600} # as in figure2, whose run this is

hydra:
  sweeper:
    params:
      seed: "0"
      variant: cnn

study:
  title: "Fig. 1: translation and scale"
  page: papers
  place: 2
  source: Sangalli, Blusseau, Velasco-Forero and Angulo, Scale Equivariant Neural Networks with Morphological Scale-Spaces, DGMM 2021.
  figures:
    figure1: morphoscale.report.scale_space_figures.figure1
