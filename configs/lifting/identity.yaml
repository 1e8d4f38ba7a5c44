_target_: morphoscale.nn.IdentityLifting
levels: 5
training_levels: null
subsample: false
