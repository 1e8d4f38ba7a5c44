# @package _global_
defaults:
  - override /model: pyramid_classifier
