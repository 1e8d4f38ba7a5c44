# @package _global_
# A segmenter with MorphPool that holds across scales: its levels vote, and none can outbid the rest.
defaults:
  - override /model: pyramid_segmenter
  - override /pooling: morph_general

model:
  skip: true

study:
  title: The pooled segmenter
  shows_time: true
  figures:
    pooled_segmenter: morphoscale.report.each_seed.each_seed
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
