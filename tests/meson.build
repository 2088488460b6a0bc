foreach source : run_command('sh', '-c', 'ls unit/*_test.c 2>/dev/null', check: false).stdout().split()
  test(fs.stem(source), executable(fs.stem(source), source, dependencies: [cmocka, views_dep, tracer_dep]),
       timeout: 120)
endforeach
subdir('programs')
foreach folder : run_command('sh', '-c', 'ls */meson.build | grep -Ev "^(programs|fuzz)/"', check: false).stdout().split()
  subdir(fs.parent(folder))
endforeach
