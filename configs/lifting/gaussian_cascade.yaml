_target_: morphoscale.nn.GaussianCascade
levels: 5
subsample: false
