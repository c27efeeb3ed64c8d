description: The simulator's default job, 4 hosts of 8 GPUs
coverage:
  hosts: 4
  gpus: 32
  communicators: 2
expected_metrics: aggregated_dense
