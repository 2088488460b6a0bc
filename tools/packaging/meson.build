lowdown = find_program('lowdown', required: false)
if lowdown.found()
  foreach page : ['zeprof', 'record', 'report', 'stalls', 'export', 'diff', 'import', 'merge', 'top', 'monitor',
                  'ctl', 'list', 'doctor', 'sim']
    name = page == 'zeprof' ? page : 'zeprof-' + page
    custom_target(input: meson.project_source_root() / 'docs/commands' / page + '.md', output: name + '.1',
                  command: [files('manual-page'), lowdown, name, meson.project_version(), '@INPUT@'],
                  capture: true, install: true, install_dir: get_option('mandir') / 'man1')
  endforeach
endif

install_data('completion.bash', rename: 'zeprof', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion.zsh', rename: '_zeprof', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data(meson.project_source_root() / 'README.md', meson.project_source_root() / 'LICENSE',
             install_dir: get_option('datadir') / 'doc/zeprof')
install_subdir(meson.project_source_root() / 'docs', install_dir: get_option('datadir') / 'doc/zeprof')

import('pkgconfig').generate(name: 'zeprof', description: 'Pause, resume and name ranges under zeprof (zeprof.h)',
                             variables: ['preload=${prefix}' / get_option('libdir') / 'libzeprof.so'])
