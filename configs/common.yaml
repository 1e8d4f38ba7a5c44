# What every command shares.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

paths:
  data: data
  outputs: outputs
  runs: ${paths.outputs}/runs

# Runs have folders of their own, so Hydra writes nothing beside them.
hydra:
  output_subdir: null
  sweep:
    dir: ${paths.outputs}
    subdir: .
