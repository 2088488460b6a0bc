project('zeprof', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=0.58',
        default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized', 'b_lundef=false'])

cc = meson.get_compiler('c')
fs = import('fs')
deps_dir = meson.project_source_root() / '.deps'
root_include = include_directories('.')

# The source archive carries what clusters have no package for, and the files that need special tools to make.
vendor_dir = meson.project_source_root() / 'vendor'
has_vendor = fs.is_dir(vendor_dir)
if has_vendor
  add_project_arguments('-isystem', vendor_dir / 'include', language: 'c')
else
  cc.has_header('uthash.h', required: true)
  cc.has_header('xxhash.h', required: true)
endif

if cc.get_id() == 'gcc' and cc.version().version_compare('<8')
  error('zeprof needs GCC 8 or newer. Choose one with CC, as in: CC=gcc-13 meson setup build')
endif
if not cc.has_header_symbol('sys/stat.h', 'statx', args: '-D_GNU_SOURCE')
  error('zeprof needs glibc 2.28 or newer')
endif

# Level Zero fixes the signatures of its callbacks and entry points, and most use few of their arguments.
add_project_arguments('-D_GNU_SOURCE', '-DZEPROF_VERSION="@0@"'.format(meson.project_version()),
                      '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wshadow',
                      '-Wmissing-prototypes', '-Wvla', language: 'c')

foreach folder : ['bindir', 'libdir', 'libexecdir', 'datadir']
  add_project_arguments('-DZEPROF_@0@="@1@"'.format(folder.to_upper(), get_option(folder)), language: 'c')
endforeach

# Headers only: the loader is found at run time.
level_zero_include = get_option('level_zero_include')
if level_zero_include == ''
  level_zero_include = has_vendor ? vendor_dir / 'include' : deps_dir / 'level-zero/usr/include'
  if not fs.is_dir(level_zero_include)
    level_zero_include = dependency('libze_loader', version: '>=1.32').get_variable('includedir')
  endif
endif
level_zero = declare_dependency(compile_args: ['-isystem', level_zero_include,
                                               '-isystem', level_zero_include / 'level_zero'])

threads = dependency('threads')
# Before glibc 2.34, dlopen is in a library of its own.
dl = cc.find_library('dl')
glib = declare_dependency(dependencies: dependency('glib-2.0', version: '>=2.56', include_type: 'system'),
                          compile_args: '-include' + meson.project_source_root() / 'tools/packaging/oldest_glib.h')
jansson = dependency('jansson', version: '>=2.14')
libelf = dependency('libelf', version: '>=0.176')
yaml = dependency('yaml-0.1', version: '>=0.1.7')
math = cc.find_library('m')
# The tests need Debian's tools, so the source archive builds them only when it is asked to.
without_tests = has_vendor and not get_option('tests').enabled()
cmocka = without_tests ? dependency('', required: false) : dependency('cmocka', required: get_option('tests'))

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link,address,undefined', '-fno-sanitize-recover=all', language: 'c')
  add_project_link_arguments('-fsanitize=address,undefined', language: 'c')
endif

foreach folder : ['tracer', 'report', 'preload', 'tools/simgpu', 'tools/examples', 'tools/zeprof/selftest', 'tools/zeprof',
                  'tools/zeprof/merge-mpi', 'tools/packaging', 'tests/fuzz']
  subdir(folder)
endforeach

# Declared here so that they land at the top of the build folder.
shared_library('zeprof', preload_sources, dependencies: tracer_dep, link_args: preload_link_args,
               link_depends: preload_link_depends, gnu_symbol_visibility: 'hidden', install: true)
shared_library('zeprof-mpi', mpi_wrapper_sources, include_directories: root_include, dependencies: dl,
               c_args: '-ftls-model=initial-exec', gnu_symbol_visibility: 'hidden', install: true)
executable('zeprof', command_sources, selftest_sources, dependencies: [report_dep, tracer_dep], install: true)

if cmocka.found()
  subdir('tests')
  subdir('tools/benchmarks')
endif
