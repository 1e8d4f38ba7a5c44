# @package _global_
# The default for numbered objects, against the same network on one level with scale jitter.
# Both train on crops of a single level, so equal steps take equally long.
defaults:
  - override /data: dsb2018

data:
  test_scales: [0.5, 1, 2, 4]

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,one_level_jitter

study:
  title: Nuclei, with the test images rescaled
  page: objects
  place: 1
  metrics:
    ap50/0.5: AP50 at ½
    ap50/1: at 1
    ap50/2: at 2
    ap50/4: at 4
    ap75/1: AP75 at 1
    count_error/1: count error at 1
  figures:
    nuclei: morphoscale.report.against_scale.against_scale
  claims:
    - text: At both ends of the range, the pyramid beats jitter
      each: {metric: [ap50/0.5, ap50/4]}
      higher: {variant: pyramid}
      lower: {variant: one_level_jitter}
