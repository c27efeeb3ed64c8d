analyzer_sources += files('timings.c', 'changes.c', 'setup.c', 'comparison.c', 'diff_json.c',
                          'diff_text.c', 'diff_command.c')
commands += 'diff'
