defaults:
  - common
  - _self_

run: ???
input: ???
output: ???
overlays: false
white: null # the pixel value that stands for 1, where the training files do not tell
tile: 768
device: auto

hydra:
  help:
    template: |
      Apply a trained run to an image, or to all the images in a folder.
      A segmenter writes <stem>.png of class indices; a classifier writes predictions.csv.

      Examples:
        morphoscale-predict run=outputs/runs/NAME input=photo.tif output=predictions
        morphoscale-predict run=outputs/runs/NAME input=new_images output=predictions overlays=true
