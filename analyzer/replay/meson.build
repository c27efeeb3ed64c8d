analyzer_sources += files(
  'address.c', 'command.c', 'credentials.c', 'delivery.c', 'follow.c', 'grafana.c', 'http.c',
  'ledger.c', 'openmetrics_export.c', 'options.c', 'query.c', 'replay.c', 'resume.c', 'shipment.c',
  'view.c')
analyzer_dependencies += dependency('libcurl')
commands += 'replay'

install_subdir('dashboards', install_dir: 'share/ncclrec')
