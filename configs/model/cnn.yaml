_target_: morphoscale.models.cnn
