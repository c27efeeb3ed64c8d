benchmark_dependencies = [jansson, profile_format]
benchmark_format = declare_dependency(
  link_with: static_library('benchmark',
    'benchmark.c', 'hpl.c', 'ior.c', 'nccl_tests.c', 'osu.c', 'output.c', 'parser.c', 'speedtest.c',
    include_directories: root, dependencies: benchmark_dependencies),
  dependencies: benchmark_dependencies)
