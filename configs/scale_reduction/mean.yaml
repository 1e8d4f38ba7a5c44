_target_: morphoscale.nn.MeanReduction
dropout: 0
