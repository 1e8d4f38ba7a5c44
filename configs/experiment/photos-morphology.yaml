# @package _global_
# Whether a morphological lifting or MorphPool helps the default for photographs.
defaults:
  - override /data: pets

data:
  holdout: true
  test_scales: [0.25, 1]

recipe:
  steps: {laptop: 300}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,dilation,pooled

study:
  title: Morphology in the pretrained pyramid, on validation photos of pets
  page: photos
  place: 3
  metrics:
    iou/0.25: mIoU at ¼
    iou/1: at 1
  claims:
    - text: A dilation lifting helps
      each: {metric: iou/*}
      higher: {variant: dilation}
      lower: {variant: pyramid}
    - text: MorphPool helps
      each: {metric: iou/*}
      higher: {variant: pooled}
      lower: {variant: pyramid}
