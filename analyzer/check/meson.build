analyzer_sources += files('catalog.c')
analyzer_dependencies += profile_format
