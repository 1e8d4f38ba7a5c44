# @package _global_
budget: paper
checkpoint_seconds: 120
