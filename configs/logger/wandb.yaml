name: wandb
project: morphoscale
entity: null
mode: null # online, or offline to need no account; null follows WANDB_MODE
