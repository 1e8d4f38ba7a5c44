_target_: morphoscale.nn.IdentityLifting
levels: 5
subsample: false
