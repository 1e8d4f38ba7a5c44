# @package _global_
# Why the pooled segmenter takes stars for disks: one change at a time, on validation scenes.
defaults:
  - override /lifting: gaussian
  - override /pooling: morph_general

data:
  holdout: true
  test_size: {smoke: 3, laptop: 150, paper: 500}

hydra:
  sweeper:
    params:
      seed: range(6)
      variant: none,subsampled,mean,skip,finer_levels

study:
  title: The pooled segmenter with one change at a time, on validation scenes
  page: causes
  place: 2
  figures:
    pooled_causes: morphoscale.report.each_seed.each_seed
    level_votes: morphoscale.report.level_votes.level_votes
  metrics:
    iou/1: IoU at 1
    iou/0.25-4: IoU on [¼, 4]
    iou_star/0.25-4: of stars alone
