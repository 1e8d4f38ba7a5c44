# @package _global_
# The classifier that holds best across scales.
defaults:
  - override /data: mnist_large_scale
  - override /model: pyramid_classifier

recipe:
  steps: {smoke: 6, laptop: 4000, paper: 12500}
  centre_crop: [28, 80] # no rescaling; it teaches that the frame can cut a digit off

study:
  title: The best classifier
  shows_time: true
  metrics:
    accuracy/0.500: accuracy at 0.5
    accuracy/1.000: accuracy at 1
    accuracy/2.000: accuracy at 2
    accuracy/4.000: accuracy at 4
    accuracy/8.000: accuracy at 8
    accuracy/*: all scales
