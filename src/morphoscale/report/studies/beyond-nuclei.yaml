title: Nuclei, trained on those under 15 pixels, with and without scale jitter (in octaves)
shows_time: true
metrics:
  iou/small: IoU, under 15 px
  iou/medium: IoU, 15 to 30 px
  iou/large: IoU, 30 px and more
claims:
  - text: Without jitter, equivariance beats the baselines
    each: {metric: iou/large, recipe.scale_jitter: 0}
    higher: {variant: best_segmenter}
    lower: {variant: [unet, cnn]}
  - text: Equivariance without jitter beats the baselines with it
    each: {metric: iou/large}
    higher: {variant: best_segmenter, recipe.scale_jitter: 0}
    lower: {variant: [unet, cnn], recipe.scale_jitter: 2}
