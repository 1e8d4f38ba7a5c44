# @package _global_
# Jobs side by side on one machine, which share its cores and GPUs.
defaults:
  - override /hydra/launcher: joblib

hydra:
  launcher:
    n_jobs: 2
    batch_size: 1
