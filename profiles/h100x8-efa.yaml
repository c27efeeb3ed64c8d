description: Between two nodes of 8 H100 on EFA (p5)

limits:
  - measure: latency_us
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    max_size: 64
    max: 87
    source: >-
      1.25 times the 69.12 us in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 128MiB
    min: 231
    source: >-
      80% of the 289.16 GB/s in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 1GiB
    min: 349
    source: >-
      80% of the 436.95 GB/s in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 8GiB
    min: 383
    source: >-
      80% of the 479.28 GB/s in github.com/aws-samples/awsome-distributed-training,
      micro-benchmarks/nccl-tests/README.md
