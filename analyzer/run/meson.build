analyzer_sources += files(
  'reader.c', 'workers.c', 'orders.c', 'quantile.c',
  # Opening a run.
  'discover.c', 'summary.c', 'run.c', 'launches.c', 'comms.c', 'numbering.c', 'limits.c',
  'rank.c', 'roster.c',
  # Sweeping a launch.
  'batch.c', 'clock_pair.c', 'sightings.c', 'clocks.c', 'seat.c', 'pages.c', 'matched.c',
  'closing.c', 'drafts.c', 'meetings.c', 'traffic.c', 'track.c', 'division.c', 'handover.c',
  'sweep.c')
