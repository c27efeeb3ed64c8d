configure_file(output: 'installed.h', configuration: {
  'PLUGIN_FROM_DATA_FOLDER':
    '"@0@"'.format('../..' / get_option('libdir') / 'libnccl-profiler-ncclrec.so')})
analyzer_sources += files('record_command.c', 'supervise.c', 'watcher.c')
commands += 'record'
