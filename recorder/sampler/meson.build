sampler_dependencies = [glib, threads, dl, trace_format]
sampler = declare_dependency(
  link_with: static_library('sampler',
    'vocabulary.c',
    launcher_sources, include_directories: root, dependencies: sampler_dependencies),
  dependencies: sampler_dependencies)
