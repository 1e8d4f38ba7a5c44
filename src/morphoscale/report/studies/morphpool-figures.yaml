title: "MorphPool: figures"
source: Groenendijk, Dorst and Gevers, MorphPool, BMVC 2022 (the poster).
data_sets: [nyuv2, nyuv2_half, sunrgbd, stanford2d3ds]
figures: [steps, structuring_functions, predictions]
