# @package _global_
# As objects-nuclei, from ten training images.
defaults:
  - override /data: dsb2018

data:
  train_size: {smoke: 4, laptop: 10, paper: 10}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,one_level_jitter

study:
  title: Nuclei, from ten training images
  page: objects
  place: 2
  metrics:
    ap50: AP50
    ap75: AP75
    count_error: count error
