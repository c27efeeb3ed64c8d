analyzer_sources += files('spool.c', 'operation.c', 'sheets.c', 'summaries.c', 'tables.c',
                          'timeline.c', 'to_csv.c', 'to_hdf5.c', 'to_openmetrics.c',
                          'to_perfetto.c', 'export_commands.c')
analyzer_dependencies += exports_format
commands += ['merge', 'export']
