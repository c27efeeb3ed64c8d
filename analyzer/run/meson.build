analyzer_sources += files(
  'reader.c', 'workers.c',
  'discover.c', 'summary.c', 'run.c', 'launches.c', 'comms.c', 'numbering.c', 'limits.c',
  'batch.c', 'clock_pair.c', 'clocks.c', 'meetings.c', 'sweep.c', 'traffic.c',
  '../cli/selection.c')
