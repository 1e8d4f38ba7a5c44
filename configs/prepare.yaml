defaults:
  - common
  - _self_
  - data: shapes

budget: laptop
seed: 0

hydra:
  help:
    template: |
      Download what is public of a data set, and convert it.

      Examples:
        morphoscale-prepare data=nyuv2
        morphoscale-prepare data=sunrgbd paths.data=/scratch/data

      Data sets: mnist_large_scale, nyuv2, nyuv2_half, sunrgbd, stanford2d3ds,
      nuclei, dsb2018, emps, pets, pet_breeds.
      With data=folder data.root=DIR it checks your own files and says what it finds.
