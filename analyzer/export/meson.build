analyzer_sources += files('draft.c', 'spool.c', 'operation.c', 'telemetry.c', 'sheets.c',
                          'summaries.c', 'tables.c', 'timeline.c', 'to_csv.c', 'to_hdf5.c',
                          'to_perfetto.c', 'commands.c')
analyzer_dependencies += exports_format
commands += ['merge', 'export']
