analyzer_sources += files('record_command.c', 'supervise.c', 'watcher.c')
commands += 'record'
