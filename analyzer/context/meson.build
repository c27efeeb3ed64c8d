analyzer_sources += files('cite.c', 'cite_samples.c', 'cite_setup.c', 'gpus.c', 'host_check.c',
                          'machines.c', 'samples.c', 'span.c')
analyzer_dependencies += sampler
