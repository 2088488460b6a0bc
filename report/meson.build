report_libraries = [trace_dep, glib, jansson, math, dependency('gio-2.0', include_type: 'system'),
                    dependency('libdw'), dependency('libelf'), dependency('yaml-0.1'), dependency('sqlite3'),
                    cc.find_library('csv'), cc.find_library('supc++', static: true), cc.find_library('stdc++')]
report = static_library('report', run_command(glob, 'read', 'import', 'analysis', check: false).stdout().split(),
                        dependencies: report_libraries)
report_dep = declare_dependency(link_with: report, dependencies: report_libraries)
