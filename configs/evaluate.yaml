defaults:
  - common
  - machine
  - _self_

run: ???
trust: null # a package of yours, or a [list], whose classes the run may build
output: null # by default <paths.outputs>/evaluations/<the first run's name>, with a hash of any other runs and data
scales: null # [smallest,largest]: also test on the images rescaled over this range
steps_per_octave: 2
layers: false # list the equivariance error after each layer

hydra:
  help:
    template: |
      Test trained runs, on their own data or on other data.

      Examples:
        morphoscale-evaluate run=outputs/runs/NAME
        morphoscale-evaluate run=outputs/runs/NAME data=folder data.root=other_images
        morphoscale-evaluate run=outputs/runs/NAME data.test_side=448 data.log_uniform=true
        morphoscale-evaluate run=outputs/runs/ONE run=outputs/runs/TWO 'scales=[0.25,4]'
        morphoscale-evaluate run=outputs/runs/NAME layers=true
        morphoscale-evaluate run=outputs/runs/NAME trust=my_package
