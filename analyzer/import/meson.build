analyzer_sources += files('import.c', 'import_command.c', 'interruption.c')
commands += 'import'
