analyzer_sources += files(
  'finding.c', 'finding_views.c', 'operation.c',
  # Hangs and mismatches.
  'tails.c', 'ballot.c', 'crossed_calls.c', 'slips.c', 'mismatch.c', 'exchange_pairs.c',
  'waits.c', 'missing_rank.c', 'untraced_rank.c', 'stalled_link.c', 'deadlock.c', 'hang.c',
  # Slow runs.
  'timeline.c', 'spell.c', 'periods.c', 'lateness.c', 'stages.c', 'straggler.c', 'slow_link.c',
  'pause.c',
  'diagnose.c', 'diagnosis_views.c', 'diagnose_command.c')
commands += 'diagnose'
analyzer_sources += files('cite.c', 'cite_samples.c', 'cite_setup.c')
visitor_kinds += ['tails', 'slips', 'mismatches', 'exchange_pairs', 'timelines', 'slow_links']
