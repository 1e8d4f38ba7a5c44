_target_: morphoscale.models.UNet
width: 16
poolings: 3
