_target_: morphoscale.nn.OpeningLifting
levels: 5
training_levels: null
subsample: false
c: 2.0
