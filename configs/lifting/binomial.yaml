_target_: morphoscale.nn.BinomialLifting
levels: 5
training_levels: null
subsample: true
