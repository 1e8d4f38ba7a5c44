title: Disks and stars, with and without scale jitter (in octaves)
shows_time: true
metrics:
  iou/1: IoU at 1
  iou/0.5-2: IoU on [½, 2]
  iou/0.25-4: IoU on [¼, 4]
claims:
  - text: Without jitter, equivariance beats the baselines
    each: {metric: iou/0.25-4, recipe.scale_jitter: 0}
    higher: {variant: best_segmenter}
    lower: {variant: [unet, cnn]}
  - text: Equivariance without jitter beats the baselines with it
    each: {metric: iou/0.25-4}
    higher: {variant: best_segmenter, recipe.scale_jitter: 0}
    lower: {variant: [unet, cnn], recipe.scale_jitter: 2}
