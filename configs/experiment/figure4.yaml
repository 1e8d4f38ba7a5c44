# Sangalli's Fig. 4 needs no training: see morphoscale-report experiment=figure4.
