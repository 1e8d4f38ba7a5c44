# @package _global_
pooling: null
