# @package _global_
# The path of launcher=slurm without a cluster. Every job starts at once.
defaults:
  - override /hydra/launcher: submitit_local

hydra:
  sweep:
    dir: ${paths.outputs}/sweeps/${now:%Y-%m-%d_%H-%M-%S} # the jobs' logs
