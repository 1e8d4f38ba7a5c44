# @package _global_
# Depth auto-encoding.
defaults:
  - override /data: nyuv2

# Shorter than a single run.
recipe:
  steps: {laptop: 800}
  crop: {laptop: 160}

hydra:
  sweeper:
    params:
      seed: range(3)
      data.target: depth
      pooling: strided,max,morph_general

study:
  title: "MorphPool: depth auto-encoding"
  page: papers
  place: 8
  source: Groenendijk, Dorst and Gevers, MorphPool, BMVC 2022 (the poster).
  data_sets: [nyuv2, nyuv2_half, sunrgbd, stanford2d3ds]
  metrics:
    abs_rel: relative error
    rms: RMS error (m)
    delta1: share within 25%
  claims:
    - text: MorphPool reconstructs depth better than both other methods
      each: {metric: rms}
      higher: {pooling: [strided, max]}
      lower: {pooling: morph_general}
  assumptions:
    - Linear and Standard Pool use 3×3 convolutions, and the latter a 2×2 window.
    - Training flips images left to right.
    - The loss is the squared error over valid depth, and the three metrics are our choice. The poster gives no numbers for this task.
