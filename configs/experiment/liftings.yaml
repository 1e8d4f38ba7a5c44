# @package _global_
# What Sangalli et al. leave open in Table 1, one change at a time.
hydra:
  sweeper:
    params:
      seed: range(5)
      variant: none,apart,overlapping,wide
      lifting: gaussian,dilation

study:
  title: The dilation against the Gaussian, with one change at a time to Table 1
  page: causes
  place: 1
  figures:
    liftings: morphoscale.report.each_seed.each_seed
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
  claims:
    - text: As in Table 1, dilation beats Gaussian
      each: {metric: iou/0.25-4, variant: none}
      higher: {lifting: dilation}
      lower: {lifting: gaussian}
    - text: With shapes far apart, dilation beats Gaussian
      each: {metric: iou/0.25-4, variant: apart}
      higher: {lifting: dilation}
      lower: {lifting: gaussian}
    - text: With overlapping shapes, dilation beats Gaussian
      each: {metric: iou/0.25-4, variant: overlapping}
      higher: {lifting: dilation}
      lower: {lifting: gaussian}
    - text: With wider liftings, dilation beats Gaussian
      each: {metric: iou/0.25-4, variant: wide}
      higher: {lifting: dilation}
      lower: {lifting: gaussian}
