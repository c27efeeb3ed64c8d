description: Inside a node of 8 A100 on NVSwitch

limits:
  - measure: latency_us
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    max_size: 64
    max: 44
    source: >-
      1.25 times the 34.66 us in github.com/microsoft/superbenchmark,
      tests/data/nccl_allreduce.log
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 128MiB
    min: 161
    source: >-
      80% of the 202.11 GB/s in github.com/microsoft/superbenchmark, tests/data/nccl_allreduce.log
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 1GiB
    min: 184
    source: >-
      80% of the 230.29 GB/s in github.com/microsoft/superbenchmark, tests/data/nccl_allreduce.log
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 8GiB
    min: 228
    source: >-
      Azure's pass mark, set at 8 GiB: github.com/Azure/azurehpc-health-checks,
      conf/nd96asr_v4.conf
