description: Between up to four nodes of 8 B200 on EFA (p6)

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    min_nodes: 2
    max_nodes: 4
    ranks_per_node: 8
    min_size: 128MiB
    min: 158
    source: >-
      80% of the 197.94 GB/s in github.com/stas00/ml-engineering, network/README.md, measured on 4
      nodes
  - measure: busbw_gb_per_s
    func: AllReduce
    min_nodes: 2
    max_nodes: 4
    ranks_per_node: 8
    min_size: 1GiB
    min: 289
    source: >-
      80% of the 361.99 GB/s in github.com/stas00/ml-engineering, network/README.md, measured on 4
      nodes
