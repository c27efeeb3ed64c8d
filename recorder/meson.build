launcher_sources = files('environment.c', 'launcher.c', 'values.c')

plugin_sources = files(
  # On NCCL's threads.
  'plugin/adapters.c', 'plugin/calls.c', 'plugin/comms.c', 'plugin/kernels.c', 'plugin/proxy.c',
  'plugin/level.c', 'plugin/lifecycle.c', 'plugin/probe.c', 'plugin/settings.c',
  # Between the threads.
  'plugin/clock.c', 'plugin/queue.c', 'plugin/warning.c',
  # On our own.
  'writer/writer.c', 'writer/backlog.c', 'writer/members.c', 'writer/join.c', 'writer/pending.c',
  'writer/open_work.c', 'writer/progress.c', 'writer/retire.c',
  'writer/stage.c', 'writer/transfers.c', 'writer/totals.c',
  'writer/gpu_clock.c', 'writer/lane.c', 'writer/sheet.c', 'writer/stamps.c',
  'writer/identity.c', 'writer/spool.c')

exports = meson.current_source_dir() / 'plugin/exports.map'
# Link-time optimisation inlines the callbacks into their adapters. nodelete keeps our threads and
# the open traces across NCCL's dlclose.
plugin = shared_module('nccl-profiler-ncclrec', plugin_sources, launcher_sources, trace_writer_sources,
  include_directories: root,
  c_args: ['-flto'] + cc.get_supported_arguments('-mprfchw', '-fno-plt'),
  link_args: ['-flto=auto', '-Wl,--version-script=' + exports, '-Wl,-z,nodelete', '-Wl,--gc-sections'],
  link_depends: exports,
  gnu_symbol_visibility: 'hidden',
  dependencies: [cc.find_library('zstd', static: true), threads, dl],
  install: true)
