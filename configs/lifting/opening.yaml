_target_: morphoscale.nn.OpeningLifting
levels: 5
subsample: false
c: 2.0
