profile_dependencies = [benchmark_format, dependency('yaml-0.1')]
profile_format = declare_dependency(
  link_with: static_library('profile',
    'document.c', 'fields.c', 'limit.c', 'profile.c', 'write.c',
    include_directories: root, dependencies: profile_dependencies),
  dependencies: profile_dependencies)
