_target_: morphoscale.nn.DilationCascade
levels: 5
subsample: false
t: 0.5
