defaults:
  - common
  - _self_

run: ???
trust: null # a package of yours, or a [list], whose classes the run may build
output: null # by default the run's folder

hydra:
  help:
    template: |
      Write model.pt2 (torch.export) and model.onnx, which run without morphoscale, and model.json.

      Examples:
        morphoscale-export run=outputs/runs/NAME
        morphoscale-export run=outputs/runs/NAME output=exported
        morphoscale-export run=outputs/runs/NAME trust=my_package
