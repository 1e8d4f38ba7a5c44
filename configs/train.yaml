# Each entry overrides those above it, and the command line overrides them all.
# A table such as {smoke: 6, laptop: 1400} gives a setting by budget; a budget that it leaves out
# keeps the value from further up.
defaults:
  - common
  - machine
  - _self_
  - data: shapes # names a default model and recipe; a model names its lifting, pooling and reduction
  - logger: csv
  - launcher: basic
  - experiment: null # settings, a sweep, and what its report shows
  - variant: null # a named change to the model: one row of a table

budget: laptop # or smoke, or paper
seed: 0
init: null # a run's folder or checkpoint, to start from its weights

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
        python train.py --config-dir my_configs lifting=my_lifting

      Choices:
      budget: smoke, laptop, paper
      $APP_CONFIG_GROUPS
      Add --cfg job to any command to see all its settings.
