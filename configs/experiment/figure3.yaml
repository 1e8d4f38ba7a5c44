# @package _global_
# Sangalli's Fig. 3 shows the predictions of these two runs of Table 1.
hydra:
  sweeper:
    params:
      seed: "0"
      variant: dilation,gaussian

study:
  title: "Fig. 3: segmented scenes"
  page: papers
  place: 4
  source: Sangalli, Blusseau, Velasco-Forero and Angulo, Scale Equivariant Neural Networks with Morphological Scale-Spaces, DGMM 2021.
  figures:
    figure3: morphoscale.report.scale_space_figures.figure3
