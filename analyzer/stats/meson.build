analyzer_sources += files(
  'union.c', 'fit.c', 'sketch.c', 'tally.c', 'groups.c', 'links.c', 'ranks.c', 'recurrence.c',
  'steps.c', 'stats.c', 'stats_json.c', 'stats_text.c', 'stats_command.c')
commands += 'stats'
visitor_kinds += ['groups', 'links', 'ranks', 'recurrences']
