_target_: morphoscale.nn.TopHatLifting
levels: 5
subsample: false
c: 2.0
