lowdown = find_program('lowdown', required: false)
if has_vendor
  install_subdir(vendor_dir / 'generated/man1', install_dir: get_option('mandir'))
  install_subdir(vendor_dir / 'licenses', install_dir: get_option('datadir') / 'doc/zeprof')
elif lowdown.found()
  foreach page : ['zeprof', 'record', 'report', 'stalls', 'code', 'export', 'diff', 'import', 'merge', 'top',
                  'monitor', 'ctl', 'list', 'doctor', 'sim']
    name = page == 'zeprof' ? page : 'zeprof-' + page
    custom_target(name + '.1',
                  input: meson.project_source_root() / 'docs/commands' / page + '.md', output: name + '.1',
                  command: [files('manual-page'), lowdown, name, meson.project_version(), '@INPUT@'],
                  capture: true, install: true, install_dir: get_option('mandir') / 'man1')
  endforeach
endif

install_data('completion.bash', rename: 'zeprof', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion.zsh', rename: '_zeprof', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data(meson.project_source_root() / 'README.md', meson.project_source_root() / 'LICENSE',
             meson.project_source_root() / 'CHANGELOG.md', meson.project_source_root() / 'CONTRIBUTING.md',
             install_dir: get_option('datadir') / 'doc/zeprof')
install_subdir(meson.project_source_root() / 'docs', install_dir: get_option('datadir') / 'doc/zeprof')

# The file finds the prefix from its own place, so that the installed tree can be moved.
to_prefix = '..'
foreach name : get_option('libdir').split('/')
  to_prefix += '/..'
endforeach
configure_file(input: 'zeprof.pc.in', output: 'zeprof.pc', install_dir: get_option('libdir') / 'pkgconfig',
               configuration: {'TO_PREFIX': to_prefix, 'INCLUDEDIR': get_option('includedir'),
                               'LIBDIR': get_option('libdir'), 'VERSION': meson.project_version()})
