analyzer_sources += files('draft.c', 'interruption.c')
