# @package _global_
defaults:
  - rgbd
  - _self_

recipe:
  crop: {paper: 512}
