_target_: morphoscale.nn.ErosionLifting
levels: 5
training_levels: null
subsample: false
c: 2.0
