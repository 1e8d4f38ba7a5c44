_target_: morphoscale.nn.SoftmaxReduction
dropout: 0
