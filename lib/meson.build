version_script = meson.current_source_dir() / 'libpconv.map'
libpconv = shared_library('pconv',
  'boundary.c', 'capture.c', 'counters.c', 'records.c', 'samples.c',
  dependencies: core,
  version: meson.project_version(),
  soversion: 0,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  install: true,
)

install_subdir('include/pconv', install_dir: get_option('includedir'))

# Named by its flags, so that users need none of the libraries that it links.
import('pkgconfig').generate(
  name: 'libpconv',
  description: 'Reads perf.data files, and samples and counts with Linux perf events',
  version: meson.project_version(),
  libraries: ['-L${libdir}', '-lpconv'],
)
