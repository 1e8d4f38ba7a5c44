# @package _global_
# Sangalli's Table 1: disks and stars.
hydra:
  sweeper:
    params:
      seed: range(10)
      variant: gaussian,dilation,closing,identity,unet,cnn

study:
  title: "Table 1: disks and stars"
  page: papers
  place: 1
  source: Sangalli, Blusseau, Velasco-Forero and Angulo, Scale Equivariant Neural Networks with Morphological Scale-Spaces, DGMM 2021.
  variants_across: true
  metrics:
    iou/1: IoU at 1
    iou/0.5-2: IoU on [½, 2]
    iou/0.25-4: IoU on [¼, 4]
  published:
    - where: {data: shapes, variant: gaussian}
      values: {iou/1: "0.9929 ± 0.0006", iou/0.5-2: "0.92 ± 0.06", iou/0.25-4: "0.88 ± 0.07"}
    - where: {data: shapes, variant: dilation}
      values: {iou/1: "0.9929 ± 0.0006", iou/0.5-2: "0.97 ± 0.01", iou/0.25-4: "0.93 ± 0.02"}
    - where: {data: shapes, variant: closing}
      values: {iou/1: "0.9929 ± 0.0005", iou/0.5-2: "0.89 ± 0.06", iou/0.25-4: "0.86 ± 0.05"}
    - where: {data: shapes, variant: identity}
      values: {iou/1: "0.9927 ± 0.0008", iou/0.5-2: "0.91 ± 0.03", iou/0.25-4: "0.88 ± 0.03"}
    - where: {data: shapes, variant: unet}
      values: {iou/1: "0.9927 ± 0.0006", iou/0.5-2: "0.86 ± 0.02", iou/0.25-4: "0.70 ± 0.04"}
    - where: {data: shapes, variant: cnn}
      values: {iou/1: "0.9083 ± 0.0006", iou/0.5-2: "0.68 ± 0.01", iou/0.25-4: "0.627 ± 0.008"}
  claims:
    - text: Equivariant models beat the CNN at unseen scales
      each: {metric: [iou/0.5-2, iou/0.25-4]}
      higher: {variant: [gaussian, dilation, closing, identity]}
      lower: {variant: cnn}
    - text: Equivariant models beat the U-Net at unseen scales
      each: {metric: [iou/0.5-2, iou/0.25-4]}
      higher: {variant: [gaussian, dilation, closing, identity]}
      lower: {variant: unet}
    - text: They beat the CNN even at the training scale
      each: {metric: iou/1}
      higher: {variant: [gaussian, dilation, closing, identity]}
      lower: {variant: cnn}
    - text: Dilation beats Gaussian at unseen scales
      each: {metric: [iou/0.5-2, iou/0.25-4]}
      higher: {variant: dilation}
      lower: {variant: gaussian}
  assumptions:
    - A scene has 6 to 12 disks of radius 12 or five-pointed stars of radii 15 and 7.5, which do not touch.
    - IoU is the mean over the three classes, from one confusion matrix for each test set.
    - Width 16, 1×3×3 filters, five levels, the U-Net's size, and the whole training recipe.
