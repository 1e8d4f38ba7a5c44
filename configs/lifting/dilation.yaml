_target_: morphoscale.nn.DilationLifting
levels: 5
subsample: false
c: 2.0
