analyzer_sources += files('cite.c', 'cite_samples.c', 'cite_setup.c', 'gpus.c', 'host_check.c',
                          'ldms_importer.c', 'machines.c', 'samples.c', 'span.c')
analyzer_dependencies += [ldms_format, sampler]
importers += 'ldms'
