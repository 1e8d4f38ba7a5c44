# @package _global_
# The classifier on subsampled levels, which in a volume cost an eighth each.
defaults:
  - scale_classifier
  - override /lifting: binomial

lifting:
  levels: 3
