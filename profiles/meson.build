install_subdir('.', install_dir: get_option('datadir') / 'ncclrec/profiles', strip_directory: true,
               exclude_files: 'meson.build')
