analyzer_sources += files('finding.c', 'finding_views.c')
