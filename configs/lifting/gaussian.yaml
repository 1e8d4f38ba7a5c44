_target_: morphoscale.nn.GaussianLifting
levels: 5
training_levels: null
subsample: false
