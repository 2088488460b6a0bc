foreach name : ['code', 'counters', 'handles', 'labels', 'metric_names', 'numbers', 'overview', 'pattern', 'place',
                'settings', 'significance', 'stalls', 'summary_schema', 'sums', 'ticks', 'trace', 'unwind']
  test(name, executable(name + '_test', 'unit' / name + '_test.c', dependencies: [cmocka, report_dep, tracer_dep]),
       timeout: 120)
endforeach

# The programs of the end-to-end tests. The first folder has the library that the others use.
foreach folder : ['programs', 'counters', 'exports', 'faults', 'life', 'report', 'simgpu', 'stalls', 'timing', 'xe']
  subdir(folder)
endforeach
