# @package _global_
# Sangalli's Fig. 4 needs no training: see morphoscale-report experiment=figure4.

study:
  title: "Fig. 4: two scale-spaces"
  page: papers
  place: 5
  figures:
    figure4: morphoscale.report.scale_space_figures.figure4
  trains: false
