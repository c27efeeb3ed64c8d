description: Inside a node of 8 H100 on NVSwitch

limits:
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 4GiB
    min: 440
    source: >-
      Oracle's pass mark for a mean over large sizes: github.com/oracle-quickstart/oci-hpc,
      playbooks/roles/healthchecks/files/active_healthcheck.py
  - measure: busbw_gb_per_s
    func: AllReduce
    nodes: 1
    ranks_per_node: 8
    min_size: 8GiB
    min: 460
    source: >-
      Azure's pass mark, set at 16 GiB: github.com/Azure/azurehpc-health-checks,
      conf/nd96isr_h100_v5.conf
