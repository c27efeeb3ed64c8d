install_man('ncclrec.7')

# The other pages are the programs' own --help, which a cross build cannot run.
if not meson.can_run_host_binaries()
  subdir_done()
endif

pages = {}
if get_option('analyzer')
  pages += {'ncclana': [ncclana]}
  foreach name : commands
    pages += {'ncclana-' + name: [ncclana, name, name == 'import' ? import_kinds : []]}
  endforeach
endif
if is_variable('nccl_bench')
  pages += {'ncclrec-bench': [nccl_bench]}
endif

python = find_program('python3')
foreach page, program : pages
  custom_target(page + '.1', input: 'from_help.py', output: page + '.1', capture: true,
    command: [python, '@INPUT@', meson.project_version(), program],
    install: true, install_dir: get_option('mandir') / 'man1')
endforeach
