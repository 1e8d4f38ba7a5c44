# @package _global_
# Sangalli's Fig. 2: MNIST Large Scale.
defaults:
  - override /data: mnist_large_scale

recipe:
  steps: {laptop: 600} # fewer than a single run has, because this takes 25

hydra:
  sweeper:
    params:
      seed: range(5)
      variant: gaussian,dilation,closing,identity,cnn

study:
  title: "Fig. 2: MNIST Large Scale"
  page: papers
  place: 3
  source: Sangalli, Blusseau, Velasco-Forero and Angulo, Scale Equivariant Neural Networks with Morphological Scale-Spaces, DGMM 2021.
  figures:
    figure2: morphoscale.report.scale_space_figures.figure2
  variants_across: true
  metrics:
    accuracy/0.500: accuracy at 0.5
    accuracy/1.000: accuracy at 1
    accuracy/2.000: accuracy at 2
    accuracy/4.000: accuracy at 4
    accuracy/8.000: accuracy at 8
    accuracy/*: accuracy, all scales
    feature_distance/*: feature distance, all scales
  claims:
    - text: Equivariant models beat the CNN over all scales
      each: {metric: accuracy/*}
      higher: {variant: &equivariant [gaussian, dilation, closing, identity]}
      lower: {variant: cnn}
    - text: They beat it even at the training scale
      each: {metric: accuracy/2.000}
      higher: {variant: *equivariant}
      lower: {variant: cnn}
    - text: They perform alike, within 0.03 over all scales
      each: {metric: accuracy/*}
      higher: {variant: *equivariant}
      lower: {variant: *equivariant}
      within: 0.03
    - text: They peak at scale 1
      each: {variant: *equivariant}
      higher: {metric: accuracy/1.000}
      lower: {metric: [accuracy/0.707, accuracy/1.414]}
    - text: They peak at scale 2
      each: {variant: *equivariant}
      higher: {metric: accuracy/2.000}
      lower: {metric: [accuracy/1.414, accuracy/2.828]}
    - text: They peak at scale 4
      each: {variant: *equivariant}
      higher: {metric: accuracy/4.000}
      lower: {metric: [accuracy/2.828, accuracy/5.657]}
    - text: Their feature distances are smaller than the CNN's
      each: {metric: feature_distance/*}
      higher: {variant: cnn}
      lower: {variant: *equivariant}
  assumptions:
    - Generated digits follow the data set's description; centring and the stretch to [0, 255] are our reading.
    - The feature distance is divided by the norm of the features at the training scale.
    - Performing alike means a difference under 0.03, and a peak is higher than half an octave to either side.
    - Five levels and a dense layer, as in the paper's text; its code has six and none.
