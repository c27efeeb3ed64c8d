description: Inside a node of 8 B200 on NVSwitch

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 64MiB
    min: 320
    source: >-
      80% of the 400.6 GB/s in github.com/stas00/ml-engineering, network/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 1GiB
    min: 578
    source: >-
      80% of the 723.34 GB/s in github.com/stas00/ml-engineering, network/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 8GiB
    min: 671
    source: >-
      80% of the 839.07 GB/s in github.com/stas00/ml-engineering, network/README.md
