# @package _global_
# One SLURM job for each run. At its time limit a job is requeued, and resumes.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  sweep:
    dir: ${paths.outputs}/sweeps/${now:%Y-%m-%d_%H-%M-%S} # the jobs' logs
  launcher:
    timeout_min: 240
    max_num_timeout: 100
    signal_delay_s: 120
    cpus_per_task: 4
    gpus_per_node: 1
    mem_gb: 16
