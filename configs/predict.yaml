defaults:
  - common
  - _self_

run: ???
input: ???
output: ???
format: png
overlays: false
probabilities: false
scales: false
white: null
stack: null
tile: 768
device: auto
threads: auto
trust: null

hydra:
  help:
    template: |
      Apply a trained run to an image, or to all the images in a folder. Run it again to continue.
      A segmenter writes <stem>.png of class indices; a classifier writes predictions.csv.
      A model of objects writes <stem>.tif of their numbers, objects.csv, counts.csv and sizes.png.
      The labels of a NIfTI file get its name, and those of a stack are a TIFF.

      Examples:
        morphoscale-predict run=outputs/runs/NAME input=photo.tif output=predictions
        morphoscale-predict run=outputs/runs/NAME input=new_images output=predictions overlays=true

      Settings:
        format=png           or tiff, which keeps the input's pixel size
        overlays=false       also draw the labels on the image, in overlays/
        probabilities=false  also write a float TIFF with a channel for each class, in probabilities/
        scales=false         also write a float TIFF of the local scale, in scales/
        white=null           for absolute intensities: the value that stands for 1, if files do not tell
        stack=null           depth or time: what the pages of a TIFF are, if it does not name them
        tile=768             larger images are predicted in tiles of this side (16 or more), with the same result
        device=auto          or cpu, or cuda
        threads=auto         or their number
        trust=null           a package of yours, or a [list], whose classes the run may build
