# @package _global_
# Shorter than a single run, so that MorphPool's 33 runs fit in well under an hour on two cores.
recipe:
  steps: 800
  crop: 160
