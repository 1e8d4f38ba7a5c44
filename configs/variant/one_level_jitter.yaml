# @package _global_
# The same, trained with scale jitter over the whole range of the tests.
defaults:
  - one_level
  - _self_

recipe:
  scale_jitter: 2
