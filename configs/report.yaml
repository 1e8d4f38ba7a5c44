defaults:
  - train
  - _self_

report:
  name: null # the folder in <paths.outputs>/reports; by default the experiment, or "sweep"
  metrics: null # such as [iou/1,iou/0.25-4]; by default the experiment's, or the main ones

hydra:
  help:
    template: |
      Make tables, figures and verdicts from stored results. It never trains.
      Give it the overrides that you gave to train.py.

      Examples:
        morphoscale-report experiment=table1 seed=0,1
        morphoscale-report lifting=gaussian,dilation scale_reduction=max,mean seed=0,1,2
        morphoscale-report experiment=figure2 logger=wandb
        morphoscale-report recipe.steps=400,800 report.name=steps report.metrics=iou/1
