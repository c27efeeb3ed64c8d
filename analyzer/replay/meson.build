analyzer_sources += files(
  'address.c', 'credentials.c', 'delivery.c', 'follow.c', 'grafana.c', 'http.c', 'ledger.c',
  'options.c', 'query.c', 'replay.c', 'replay_command.c', 'resume.c', 'shipment.c', 'url.c',
  'view.c')
analyzer_dependencies += dependency('libcurl')
commands += 'replay'

rdkafka = dependency('rdkafka', required: get_option('kafka'))
analyzer_sources += files('kafka_messages.c', rdkafka.found() ? 'kafka.c' : 'kafka_absent.c')
analyzer_dependencies += rdkafka

install_subdir('dashboards', install_dir: get_option('datadir') / 'ncclrec')
