# Each folder adds its sources, the libraries that they need, its commands, and its kinds of import.
analyzer_sources = files('cli/cli.c', 'cli/selected_scope.c', 'text/json.c', 'text/progress.c',
                         'text/table.c', 'text/units.c', 'error.c')
analyzer_dependencies = [glib, jansson, libm, threads, trace_format]
commands = []
importers = []

foreach folder : ['run', 'context', 'record', 'info', 'stats', 'check', 'diagnose', 'series',
                  'replay', 'report', 'page', 'export', 'compare', 'extract', 'benchmarks', 'foreign',
                  'import', 'doctor', 'job', 'output']
  subdir(folder)
endforeach

importer_list = ''
foreach name : importers
  importer_list += 'X(@0@)'.format(name)
endforeach

analyzer = declare_dependency(
  link_with: static_library('analyzer', analyzer_sources, c_args: '-DIMPORTERS(X)=' + importer_list,
                            include_directories: root, dependencies: analyzer_dependencies),
  include_directories: root,
  dependencies: analyzer_dependencies)

command_list = ''
foreach name : commands
  command_list += 'X(@0@)'.format(name)
endforeach
ncclana = executable('ncclana', 'cli/main.c',
  c_args: '-DCOMMANDS(X)=' + command_list, dependencies: analyzer, install: true)
