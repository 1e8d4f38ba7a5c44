defaults:
  - common
  - _self_

run: ???
output: null # by default the run's folder

hydra:
  help:
    template: |
      Write model.pt2 (torch.export) and model.onnx, which run without morphoscale, and model.json.

      Examples:
        morphoscale-export run=outputs/runs/NAME
        morphoscale-export run=outputs/runs/NAME output=exported
