analyzer_sources += files('flight_job.c', 'flight_collectives.c', 'flight_messages.c',
                          'flight_importer.c', 'inspector_times.c', 'inspector_importer.c',
                          'foreign.c')
analyzer_dependencies += imports_format
importers += ['flight_recorder', 'inspector']
