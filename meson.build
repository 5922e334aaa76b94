project('pconv', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DPCONV_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef', '-Wvla',
    '-Wno-missing-field-initializers', '-Wno-format-truncation', '-fno-omit-frame-pointer',
    '-Wno-psabi', '-mprfchw',
  ),
  language: 'c',
)

libdw = dependency('libdw', required: get_option('libdw'))
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h',
                            required: get_option('libiberty'))
# Loaded on demand: linking it brings in curl, which would slow every start.
debuginfod = dependency('libdebuginfod', required: get_option('debuginfod'))
foreach name, library : {'LIBDW': libdw, 'LIBIBERTY': libiberty, 'DEBUGINFOD': debuginfod}
  add_project_arguments('-DHAVE_@0@=@1@'.format(name, library.found().to_int()), language: 'c')
endforeach

# Loaded on demand too. Its soname depends on how it was built, so ask the library itself.
libarchive = dependency('libarchive')
libarchive_soname = 'libarchive.so.13'
readelf = find_program('readelf', 'llvm-readelf', native: true, required: false)
if readelf.found()
  libarchive_file = libarchive.get_variable(pkgconfig: 'libdir', default_value: '') / 'libarchive.so'
  foreach line : run_command(readelf, '-d', libarchive_file, check: false).stdout().split('\n')
    if line.contains('(SONAME)')
      libarchive_soname = line.split('[')[1].split(']')[0]
    endif
  endforeach
endif
add_project_arguments('-DLIBARCHIVE_SONAME="@0@"'.format(libarchive_soname), language: 'c')

libxxhash = dependency('libxxhash')
xxh_dispatch = cc.has_function('XXH3_128bits_dispatch', prefix: '#include <xxh_x86dispatch.h>',
                               dependencies: libxxhash)
add_project_arguments('-DHAVE_XXH_DISPATCH=@0@'.format(xxh_dispatch.to_int()), language: 'c')

libraries = [
  dependency('jansson'), dependency('libzstd'), libxxhash,
  dependency('zlib'), dependency('liblzma'),
  dependency('libelf'), dependency('threads'), cc.find_library('dl'), cc.find_library('m'),
  libdw, libiberty, debuginfod.partial_dependency(compile_args: true),
  libarchive.partial_dependency(compile_args: true),
]
includes = include_directories('.', 'lib/include')

core_sources = []
foreach layer : [
  'base', 'format', 'order', 'writer', 'reader', 'symbols', 'unwind', 'profile', 'capture',
  'convert', 'jobs',
]
  subdir(layer)
  if layer == 'format'
    format_sources = core_sources # with base/, all that the fuzzers' mutator needs
  endif
endforeach
core_library = static_library('pconv-core', core_sources,
                              include_directories: includes, dependencies: libraries, pic: true,
                              gnu_symbol_visibility: 'hidden')
core = declare_dependency(link_with: core_library, include_directories: includes,
                          dependencies: libraries)

subdir('cli')
pconv = executable('pconv', cli_main, command_sources, dependencies: core, install: true)

criterion = dependency('criterion', required: get_option('tests'))
foreach folder : ['lib', 'packaging', 'fuzz', 'bench', 'tests']
  subdir(folder)
endforeach
