analyzer_sources += files('import.c', 'import_command.c', 'sources.c')
commands += 'import'
