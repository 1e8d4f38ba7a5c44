# @package _global_
# One change at a time to the best segmenter, in short runs scored on validation scenes.
defaults:
  - override /model: pyramid_segmenter

recipe:
  steps: {smoke: 6, laptop: 800, paper: 8000}
data:
  holdout: true
  test_size: {smoke: 3, laptop: 150, paper: 500}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: none,octaves_only,full_resolution,no_dropout,max,logsumexp,softmax,dilation,top_hat,self_dual,gaussian_cascade,dilation_cascade,pooled,pooled_skip

study:
  title: Ablations of the best segmenter, on validation scenes
  page: beyond
  place: 1
  shows_time: true
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
