# @package _global_
# Where and how fast a run goes. Of those listed, only the precision enters a run's id.
trainer: # a few more of Lightning's arguments can be added, such as +trainer.gradient_clip_val=1
  accelerator: auto
  devices: 1
  strategy: auto
  precision: auto # bf16-mixed where the hardware computes in bfloat16, otherwise 32-true
threads: auto
workers: auto # none on the CPU, where the network needs the cores
checkpoint_seconds: 4
validations: 5 # during a training, for its curves
