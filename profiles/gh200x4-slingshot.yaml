description: Between two nodes of 4 GH200 on Slingshot

limits:
  - measure: latency_us
    func: AllReduce
    nodes: 2
    ranks_per_node: 4
    max_size: 64
    max: 23
    source: >-
      1.25 times the 17.93 us in github.com/eth-cscs/cscs-docs,
      docs/software/communication/nccl.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 4
    min_size: 16MiB
    min: 50
    source: >-
      80% of the 63.59 GB/s in github.com/eth-cscs/cscs-docs, docs/software/communication/nccl.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 4
    min_size: 128MiB
    min: 98
    source: >-
      80% of the 122.57 GB/s in github.com/eth-cscs/cscs-docs, docs/software/communication/nccl.md
  - measure: bandwidth_mb_per_s
    benchmark: osu
    test: osu_bw
    nodes: 2
    min_size: 1MiB
    min: 19160
    source: >-
      80% of the 23951 MB/s in github.com/eth-cscs/cscs-docs, docs/software/communication/mpich.md
