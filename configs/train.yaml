defaults:
  - common
  - machine
  - _self_
  - data: shapes
  - logger: csv
  - launcher: basic
  - variant: null
  - experiment: null
  - ablation: null
  - budget: laptop # last, because recipes read this choice and Hydra works from the end

seed: 0

hydra:
  help:
    template: |
      Train and test a network. Running a command again resumes it, or skips it if it finished.

      Examples:
        python train.py lifting=dilation
        python train.py data=mnist_large_scale lifting=gaussian
        python train.py data=nyuv2_half pooling=morph_general
        python train.py data=folder data.root=my_images
        python train.py -m lifting=gaussian,dilation seed=0,1,2 logger=wandb
        python train.py recipe.steps=2000 recipe.optimizer.lr=3e-3

      Choices:
      $APP_CONFIG_GROUPS
      Add --cfg job to any command to see all its settings.
