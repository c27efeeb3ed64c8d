wanted = get_option('nccl_bench')
cuda_include = []
cuda_folders = []
homes = run_command('sh', '-c',
                    'printf %s "${NCCL_HOME:+$NCCL_HOME:}${CUDA_HOME:-/usr/local/cuda}"',
                    check: true).stdout().split(':')
foreach home : homes
  cuda_include += ['-isystem', home / 'include']
  cuda_folders += [home / 'lib64', home / 'lib']
endforeach
nccl = cc.find_library('nccl', dirs: cuda_folders, required: wanted)
cudart = cc.find_library('cudart', dirs: cuda_folders, required: wanted)

if (nccl.found() and cudart.found()
    and cc.check_header('nccl.h', args: cuda_include, required: wanted))
  # It runs with the NCCL that it was built against, unless LD_LIBRARY_PATH names another.
  nccl_bench = executable('ncclrec-bench',
    'functions.c', 'give_up.c', 'job.c', 'main.c', 'options.c', 'pattern.c', 'place.c',
    '../../formats/trace/names.c', launcher_sources,
    include_directories: root, c_args: cuda_include, dependencies: [nccl, cudart, libm],
    install: true, install_rpath: ':'.join(cuda_folders))
  if get_option('analyzer') and not get_option('tests').disabled()
    shared_module('standin', meson.project_source_root() / 'tests/e2e/bench/standin.c',
      include_directories: root, dependencies: dl,
      c_args: [cuda_include, '-Wno-missing-prototypes']) # nccl.h declares some with ()
  endif
endif

if get_option('analyzer')
  install_data('accept.sbatch', install_dir: get_option('datadir') / 'ncclrec')
endif
