_target_: morphoscale.nn.MorphUnpool2d
_partial_: true
kernel_size: 5
structure:
  _target_: morphoscale.nn.ParabolicStructure
  _partial_: true
