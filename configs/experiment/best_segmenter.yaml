# @package _global_
# The segmenter that holds best across scales.
defaults:
  - override /model: pyramid_segmenter

recipe:
  steps: {smoke: 6, laptop: 2000, paper: 20000}

study:
  title: The best segmenter
  shows_time: true
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
