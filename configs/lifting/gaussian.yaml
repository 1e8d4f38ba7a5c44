_target_: morphoscale.nn.GaussianLifting
levels: 5
subsample: false
