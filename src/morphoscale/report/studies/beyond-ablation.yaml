title: Ablations of the best segmenter, on validation scenes
shows_time: true
metrics:
  iou/1: IoU at 1
  iou/0.5-2: IoU on [½, 2]
  iou/0.25-4: IoU on [¼, 4]
