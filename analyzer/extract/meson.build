analyzer_sources += files('anonymizer.c', 'copy.c', 'extract.c', 'extract_command.c',
                          'extract_views.c')
commands += 'extract'
