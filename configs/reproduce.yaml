defaults:
  - report
  - _self_

hydra:
  help:
    template: |
      Train what an experiment lacks, then report it. With no experiment, do so for all the tables
      and figures whose data is at hand, and write one page that holds them.

      Examples:
        morphoscale-reproduce experiment=table1 seed=0,1
        morphoscale-reproduce budget=smoke
        morphoscale-reproduce experiment=beyond seed=0
        morphoscale-reproduce --config-dir my_configs experiment=my_experiment
