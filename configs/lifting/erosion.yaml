_target_: morphoscale.nn.ErosionLifting
levels: 5
subsample: false
c: 2.0
