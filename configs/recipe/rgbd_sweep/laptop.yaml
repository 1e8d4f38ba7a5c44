# @package _global_
# Shorter than a single run, because MorphPool's tables take 33.
recipe:
  steps: 800
  crop: 160
