page_style = custom_target('page style', input: 'page.css', output: 'page_style.c', capture: true,
  command: ['sed', '-f', files('embed.sed'), '@INPUT@'])

analyzer_sources += files('heat.c', 'matrix.c', 'moments.c', 'speeds.c', 'trends.c', 'postmortem.c',
                          'markup.c', 'plot.c', 'view_checks.c', 'view_hang.c',
                          'view_coverage.c', 'view_links.c', 'view_machines.c',
                          'view_speeds.c', 'view_time.c', 'view_verdict.c', 'page.c')
analyzer_sources += page_style
