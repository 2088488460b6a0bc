uplot = get_option('uplot')
if uplot == ''
  uplot = has_vendor ? vendor_dir / 'uplot' : deps_dir / 'page/node_modules/uplot'
endif
if not fs.exists(uplot / 'dist/uPlot.iife.min.js')
  error('uPlot is not in @0@. Run tools/setup, or `npm ci` in report/views/page and set -Duplot=.'.format(uplot))
endif

page_sources = custom_target('page_template.c', input: ['assemble.py', 'page.html', 'page.css', 'script/main.js'],
                             output: 'page_template.c', depfile: 'page_template.d',
                             command: [find_program('python3'), '@INPUT@', uplot, '@OUTPUT@', '@DEPFILE@'])
