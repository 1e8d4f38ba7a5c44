_target_: morphoscale.nn.LogSumExpReduction
dropout: 0
