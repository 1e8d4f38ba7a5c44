# @package _global_
# As in the authors' code, without its early stopping.
recipe:
  steps: null
  epochs: 50
  batch_size: 200
  crop: null
  centre_crop: null
  flip: false
  scale_jitter: 0
  optimizer:
    _target_: torch.optim.Adam
    _partial_: true
    lr: 1e-2
    fused: true
  schedule:
    _target_: morphoscale.training.recipe.exponential
    _partial_: true
    final_share: 0.0769 # 0.95 for each of 50 epochs
