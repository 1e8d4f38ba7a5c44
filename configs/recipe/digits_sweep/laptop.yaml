# @package _global_
# Shorter than a single run, so that Fig. 2's 25 runs fit in well under an hour on two cores.
recipe:
  steps: 600
