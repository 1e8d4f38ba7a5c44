# @package _global_
# MorphPool against linear sampling and standard pooling.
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
      data.input: depth,rgb
      pooling: strided,max,morph_general

study:
  title: "MorphPool: Linear (strided), Standard Pool (max) and MorphPool"
  page: papers
  place: 7
  source: Groenendijk, Dorst and Gevers, MorphPool, BMVC 2022 (the poster).
  data_sets: [nyuv2, nyuv2_half, sunrgbd, stanford2d3ds]
  figures:
    sampling_curves: morphoscale.report.validation_curves.validation_curves
  metrics:
    iou: mIoU
    accuracy: accuracy
    boundary_f1: boundary F1
  published: # SUN RGB-D, shown beside every data set for orientation
    - where: {data.input: depth, pooling: strided}
      values: {iou: "0.349", accuracy: "0.711", boundary_f1: "0.308"}
    - where: {data.input: depth, pooling: max}
      values: {iou: "0.208", accuracy: "0.643", boundary_f1: "0.255"}
    - where: {data.input: depth, pooling: morph_general}
      values: {iou: "0.398", accuracy: "0.745", boundary_f1: "0.352"}
    - where: {data.input: rgb, pooling: strided}
      values: {iou: "0.381", accuracy: "0.694", boundary_f1: "0.314"}
    - where: {data.input: rgb, pooling: max}
      values: {iou: "0.298", accuracy: "0.646", boundary_f1: "0.270"}
    - where: {data.input: rgb, pooling: morph_general}
      values: {iou: "0.388", accuracy: "0.698", boundary_f1: "0.337"}
  claims:
    - text: On depth, MorphPool beats both other methods
      each: {metric: iou, data.input: depth}
      higher: {pooling: morph_general}
      lower: {pooling: [strided, max]}
    - text: On RGB, MorphPool beats both other methods
      each: {metric: iou, data.input: rgb}
      higher: {pooling: morph_general}
      lower: {pooling: [strided, max]}
    - text: Its boundaries are better for both inputs
      each: {metric: boundary_f1, data.input: [depth, rgb]}
      higher: {pooling: morph_general}
      lower: {pooling: [strided, max]}
  assumptions:
    - Linear and Standard Pool use 3×3 convolutions, and the latter a 2×2 window.
    - Training flips images left to right.
    - The published numbers beside every row are those of SUN RGB-D; the poster names no data set, but its last row matches that one.
