title: "Fig. 3: segmented scenes"
source: Sangalli, Blusseau, Velasco-Forero and Angulo, Scale Equivariant Neural Networks with Morphological Scale-Spaces, DGMM 2021.
figures: [figure3]
