analyzer_sources += files('importer.c', 'store.c', 'summary.c', 'view.c')
analyzer_dependencies += benchmark_format
importers += 'benchmark'
