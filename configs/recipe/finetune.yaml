# @package _global_
# What the recipes for a pretrained network share.
defaults:
  - folder
  - _self_

checkpoint_seconds: 60
recipe:
  backbone_rate: 0.2
  optimizer:
    _target_: torch.optim.AdamW
    lr: 1e-3
