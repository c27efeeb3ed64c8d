remote_messages = custom_target('remote-write messages',
  input: 'remote.proto',
  output: ['remote.pb-c.c', 'remote.pb-c.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'])

metrics_libraries = [glib, dependency('libprotobuf-c'), cc.find_library('snappy')]
metrics_format = declare_dependency(
  link_with: static_library('metrics', 'openmetrics.c', 'remote_write.c', remote_messages,
                            include_directories: root, dependencies: metrics_libraries),
  dependencies: metrics_libraries)
