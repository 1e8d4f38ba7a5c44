# @package _global_
# As objects-nuclei, on particles of 7 to 583 pixels.
defaults:
  - override /data: emps

hydra:
  sweeper:
    params:
      seed: range(3)
      variant: pyramid,one_level_jitter

study:
  title: Particles in electron micrographs, with the test images in thirds by their median size
  page: objects
  place: 3
  metrics:
    ap50: AP50
    ap50_smallest_third: smallest third
    ap50_middle_third: middle third
    ap50_largest_third: largest third
    ap75: AP75
    count_error: count error
  claims:
    - text: The pyramid beats jitter
      each: {metric: ap50}
      higher: {variant: pyramid}
      lower: {variant: one_level_jitter}
