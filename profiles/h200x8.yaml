description: Inside a node of 8 H200 on NVSwitch, with NVLS

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 16MiB
    min: 175
    source: >-
      80% of the 219.89 GB/s in github.com/stas00/ml-engineering, network/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 128MiB
    min: 321
    source: >-
      80% of the 401.93 GB/s in github.com/stas00/ml-engineering, network/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 1GiB
    min: 370
    source: >-
      80% of the 463.58 GB/s in github.com/stas00/ml-engineering, network/README.md
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 8GiB
    min: 431
    source: >-
      Azure's pass mark, set at 16 GiB: github.com/Azure/azurehpc-health-checks,
      conf/nd96isr_h200_v5.conf
