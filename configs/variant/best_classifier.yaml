# @package _global_
defaults:
  - override /model: pyramid_classifier

variant: best_classifier
