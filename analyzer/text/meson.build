analyzer_sources += files('json.c', 'progress.c', 'table.c', 'units.c')
