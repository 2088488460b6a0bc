foreach source : run_command('sh', '-c', 'ls *_fuzzer.c', check: false).stdout().split()
  executable(fs.stem(source), source, link_args: '-fsanitize=fuzzer',
             dependencies: [views_dep, get_variable('scenario_dep', [])])
endforeach
