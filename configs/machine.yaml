# @package _global_
# Where and how fast a run goes. Of these, only the precision enters a run's id.
trainer: # add any argument of Lightning's Trainer with +trainer.<name>=<value>
  accelerator: auto
  devices: 1
  strategy: auto
  precision: auto # bf16-mixed where the hardware computes in bfloat16, otherwise 32-true
threads: auto
workers: auto # none on the CPU, where the network needs the cores
checkpoint_seconds: 4
