# Unlike the profiler, these are ordinary programs that link the loader.
ze_loader = cc.find_library('ze_loader', required: false)
has_loader = ze_loader.found() or cc.links('int main(void) { return 0; }', args: '-l:libze_loader.so.1')
if not ze_loader.found()
  ze_loader = declare_dependency(link_args: '-l:libze_loader.so.1')
endif
if not has_loader
  message('This machine has no Level Zero loader, so zeprof-example is left out. zeprof itself builds without it.')
endif

# embed_kernels.process('NAME.cl') is a C source that defines NAME_spirv and NAME_spirv_bytes.
if without_tests
  embed_kernels = generator(find_program('cp'), output: '@BASENAME@_spirv.c',
                            arguments: [vendor_dir / 'generated/@BASENAME@_spirv.c', '@OUTPUT@'])
else
  embed_kernels = generator(find_program('embed-kernels'), output: '@BASENAME@_spirv.c',
                            arguments: [find_program('clang-14').full_path(),
                                        find_program('llvm-spirv-14').full_path(), '@INPUT@', '@OUTPUT@'])
endif

example = executable('zeprof-example', 'example.c', embed_kernels.process('example_kernels.cl'),
                     dependencies: [level_zero, ze_loader], build_by_default: has_loader, install: has_loader)
install_data('example.c', 'example_kernels.cl', 'sycl_example.cpp',
             install_dir: get_option('datadir') / 'zeprof/examples')

# A SYCL program takes ten seconds to compile, so it is built only when ninja is asked for it.
sycl_compiler = find_program(deps_dir / 'sycl/bin/icpx', required: false)
if sycl_compiler.found()
  sycl_compile = [sycl_compiler, '-fsycl', '-O2', '-g',
                  '-Wl,--disable-new-dtags,-rpath,' + deps_dir / 'sycl/lib', '@INPUT@', '-o', '@OUTPUT@']
  sycl_example = custom_target('sycl-example', input: 'sycl_example.cpp', output: 'sycl-example',
                               command: sycl_compile)
endif
