_target_: morphoscale.nn.WeightedReduction
dropout: 0
keep: false
