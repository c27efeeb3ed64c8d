analyzer_sources += files(
  'activity.c', 'catalog.c', 'check.c', 'check_command.c', 'coverage.c', 'figures.c', 'hosts.c',
  'learn.c', 'limit.c', 'profile_command.c', 'traced.c', 'verdict.c', 'view.c')
analyzer_dependencies += profile_format
commands += ['check', 'profile']
visitor_kinds += 'activity'
