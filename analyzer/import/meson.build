analyzer_sources += files('import.c', 'import_command.c')
commands += 'import'
