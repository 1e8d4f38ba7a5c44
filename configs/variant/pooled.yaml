# @package _global_
defaults:
  - override /pooling: morph_general
