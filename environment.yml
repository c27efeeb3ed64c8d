# Everything that building ncclrec needs, without root. See docs/install.md.
name: ncclrec
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - meson
  - ninja
  - pkg-config
  - zstd-static
  - glib
  - jansson
  - yaml
  - libcurl
  - zlib  # libcurl.pc needs its .pc file
  - snappy
  - protobuf-c
  - hdf5=*=nompi*
  - librdkafka
  - openmpi
