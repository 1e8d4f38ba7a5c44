# @package _global_
defaults:
  - class_folder
  - _self_

recipe:
  steps: {laptop: 600}
data:
  longest_side: 48
