analyzer_sources += files(
  'labels.c', 'link_cell.c', 'producer.c', 'source.c', 'store.c', 'tally.c', 'totals.c',
  'telemetry.c',
  'mosaic.c', 'mosaic_links.c', 'mosaic_model.c', 'mosaic_operations.c', 'mosaic_pipelines.c',
  'own_collectives.c', 'own_heartbeats.c', 'own_launch.c', 'own_links.c', 'own_ranks.c',
  'own_diagnosis.c', 'own_unfinished.c')
analyzer_dependencies += metrics_format
