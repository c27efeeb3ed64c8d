analyzer_sources += files('cli.c', 'exhaustion.c', 'selection.c', 'selected_scope.c')
