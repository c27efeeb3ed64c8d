description: Between two nodes of 8 A100 on EFA (p4de)

limits:
  - measure: latency_us
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    max_size: 64
    max: 206
    source: >-
      1.25 times the 164.3 us in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 128MiB
    min: 51
    source: >-
      80% of the 64.31 GB/s in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 2GiB
    min: 62
    source: >-
      80% of the 78.33 GB/s in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
