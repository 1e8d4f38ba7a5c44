_target_: morphoscale.nn.MaxUnpool2d
_partial_: true
