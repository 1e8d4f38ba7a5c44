_target_: morphoscale.nn.BilinearUnpool2d
_partial_: true
