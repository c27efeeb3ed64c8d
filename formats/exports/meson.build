perfetto_messages = custom_target('perfetto messages',
  input: 'perfetto.proto',
  output: ['perfetto.pb-c.c', 'perfetto.pb-c.h'],
  command: [protoc, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'])

# Debian's plain `hdf5` is whichever flavour was installed last, and may need MPI.
hdf5 = dependency('hdf5-serial', 'hdf5', version: '>= 1.10.7', include_type: 'system')
exports_libraries = [glib, libm, hdf5, dependency('libprotobuf-c'), trace_format]
exports_format = declare_dependency(
  link_with: static_library('exports', 'csv.c', 'hdf5_file.c', 'perfetto.c', perfetto_messages,
                            include_directories: root, dependencies: exports_libraries),
  dependencies: exports_libraries)
