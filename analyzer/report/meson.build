analyzer_sources += files('ending.c', 'report.c',
                          'machines_text.c', 'report_json.c', 'report_text.c', 'report_command.c')
commands += 'report'
