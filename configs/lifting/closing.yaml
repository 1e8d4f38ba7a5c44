_target_: morphoscale.nn.ClosingLifting
levels: 5
subsample: false
c: 2.0
