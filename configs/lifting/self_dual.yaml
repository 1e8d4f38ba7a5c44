_target_: morphoscale.nn.SelfDualLifting
levels: 5
subsample: false
c: 2.0
