# @package _global_
# MorphPool's structuring functions.
defaults:
  - override /data: nyuv2

# Alike in MorphPool's two tables, which share their 24 runs.
recipe:
  steps: {laptop: 5000}
data:
  validate: {smoke: true, laptop: true}
validations: 10

hydra:
  sweeper:
    params:
      seed: range(3)
      pooling: morph_flat,morph_parabolic,morph_general

study:
  title: "MorphPool: structuring functions"
  page: papers
  place: 6
  source: Groenendijk, Dorst and Gevers, MorphPool, BMVC 2022 (the poster).
  data_sets: [nyuv2, nyuv2_half, sunrgbd, stanford2d3ds]
  figures:
    kernels_curves: morphoscale.report.validation_curves.validation_curves
  metrics:
    iou: mIoU
    accuracy: accuracy
    boundary_f1: boundary F1
  published: # the nyuv2_half rows show the full-size numbers, for orientation only
    - where: {data: sunrgbd, data.input: depth, pooling: morph_flat}
      values: {iou: "0.382", accuracy: "0.735", boundary_f1: "0.346"}
    - where: {data: sunrgbd, data.input: depth, pooling: morph_parabolic}
      values: {iou: "0.396", accuracy: "0.741", boundary_f1: "0.351"}
    - where: {data: sunrgbd, data.input: depth, pooling: morph_general}
      values: {iou: "0.398", accuracy: "0.745", boundary_f1: "0.352"}
    - where: {data: nyuv2, data.input: depth, pooling: morph_flat}
      values: {iou: "0.323", accuracy: "0.607", boundary_f1: "0.200"}
    - where: {data: nyuv2, data.input: depth, pooling: morph_parabolic}
      values: {iou: "0.348", accuracy: "0.627", boundary_f1: "0.205"}
    - where: {data: nyuv2, data.input: depth, pooling: morph_general}
      values: {iou: "0.353", accuracy: "0.632", boundary_f1: "0.207"}
    - where: {data: nyuv2_half, data.input: depth, pooling: morph_flat}
      values: {iou: "0.323", accuracy: "0.607", boundary_f1: "0.200"}
    - where: {data: nyuv2_half, data.input: depth, pooling: morph_parabolic}
      values: {iou: "0.348", accuracy: "0.627", boundary_f1: "0.205"}
    - where: {data: nyuv2_half, data.input: depth, pooling: morph_general}
      values: {iou: "0.353", accuracy: "0.632", boundary_f1: "0.207"}
  claims:
    - text: Learned structuring functions beat flat ones
      each: {metric: iou}
      higher: {pooling: [morph_parabolic, morph_general]}
      lower: {pooling: morph_flat}
    - text: General ones beat parabolic ones
      each: {metric: iou}
      higher: {pooling: morph_general}
      lower: {pooling: morph_parabolic}
  assumptions:
    - Training flips images left to right.
    - Rows for nyuv2_half show what was published for the full-size NYUv2. The published extra parameters are 0, 4.0K and 67.5K.
