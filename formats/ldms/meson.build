ldms_format = declare_dependency(
  link_with: static_library('ldms_format', 'csv.c', 'ldms.c', 'messages.c', 'reading.c',
                            include_directories: root, dependencies: imports_format),
  dependencies: imports_format)
