description: Inside a node of 4 A100 on PCIe

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 4
    min_size: 8GiB
    min: 25
    source: >-
      Azure's pass mark, set at 8 GiB: github.com/Azure/azurehpc-health-checks,
      conf/nc96ads_a100_v4.conf
