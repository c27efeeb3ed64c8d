analyzer_sources += files('timings.c', 'changes.c', 'setup.c', 'comparison.c', 'diff_json.c',
                          'diff_text.c', 'diff_command.c')
commands += 'diff'
analyzer_sources += files('../extract/anonymizer.c', '../extract/copy.c', '../extract/extract.c', '../extract/extract_command.c')
commands += 'extract'
