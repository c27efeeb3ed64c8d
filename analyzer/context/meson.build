analyzer_sources += files('aligned_samples.c', 'imported_launch.c', 'gpus.c', 'host_check.c',
                          'ldms_importer.c', 'machines.c', 'samples.c', 'span.c')
analyzer_dependencies += [ldms_format, sampler]
importers += 'ldms'
