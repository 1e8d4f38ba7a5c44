# @package _global_
defaults:
  - override /lifting: self_dual
