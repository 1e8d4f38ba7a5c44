# @package _global_
# Both papers together, on disks and stars.
hydra:
  sweeper:
    params:
      seed: range(3)
      lifting: gaussian,dilation
      pooling: none,strided,max,morph_flat,morph_parabolic,morph_general

study:
  title: Liftings and poolings together, on disks and stars
  page: papers
  place: 10
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
