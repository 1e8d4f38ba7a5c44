# @package _global_
# Shorter than a single run, because Fig. 2 takes 25.
recipe:
  steps: 600
