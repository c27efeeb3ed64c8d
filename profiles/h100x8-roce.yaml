description: Between two nodes of 8 H100 or H200 on RoCE

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 2
    ranks_per_node: 8
    min_size: 4GiB
    min: 440
    source: >-
      Oracle's pass mark for a mean over large sizes: github.com/oracle-quickstart/oci-hpc,
      playbooks/roles/healthchecks/files/multi_node_active_healthcheck.py
