_target_: morphoscale.nn.MaxReduction
dropout: 0
