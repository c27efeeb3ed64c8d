description: Between two nodes of 8 B200 on InfiniBand

limits:
  - measure: latency_us
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    max_size: 64
    max: 46
    source: >-
      1.25 times the 36.5 us in github.com/dstackai/dstack,
      mkdocs/docs/examples/clusters/lambda.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 1GiB
    min: 541
    source: >-
      80% of the 677.35 GB/s in github.com/dstackai/dstack,
      mkdocs/docs/examples/clusters/lambda.md
