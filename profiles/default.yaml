description: One host with two GPUs that both do work

coverage:
  hosts: 1
  gpus: 2
  communicators: 1

expected_metrics: aggregated_dense
