# @package _global_
# The default for volumes, against a plain 3-D U-Net with and without scale jitter.
defaults:
  - override /data: hippocampus

data:
  test_scales: [0.7, 1, 1.5, 2]
  test_voxel_sizes: [[0.5, 0.5, 0.5], [2, 1, 1]]

# Steps that take about equally long on two CPU cores. Any other variant needs recipe.steps.
equal_time: {pyramid: 2600, plain_unet: 1750, plain_unet_jitter: 1750}
recipe:
  steps:
    laptop: ${equal_time.${hydra:runtime.choices.variant}}

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,plain_unet,plain_unet_jitter

study:
  title: The hippocampus, with the test scans resampled
  metrics:
    dice/1: Dice as scanned
    dice/0.5x0.5x0.5mm: at 0.5 mm
    dice/2x1x1mm: at 1×1×2 mm
    dice/0.7: rescaled by 0.7
    dice/1.5: by 1.5
    dice/2: by 2
  figures:
    hippocampus: morphoscale.report.against_scale.against_scale
  claims:
    - text: At both ends of the range, the pyramid beats each baseline
      each: {metric: [dice/0.7, dice/2]}
      higher: {variant: pyramid}
      lower: {variant: [plain_unet, plain_unet_jitter]}
