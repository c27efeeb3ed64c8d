analyzer_sources += files('records.c', 'info_json.c', 'info_text.c', 'info_command.c', 'dump_command.c')
commands += ['info', 'dump']
