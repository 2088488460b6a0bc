fuzzers = []
foreach name : ['binary', 'import', 'scenario', 'trace']
  fuzzers += executable(name + '_fuzzer', name + '_fuzzer.c', build_by_default: get_option('fuzzers'),
                        link_args: '-fsanitize=fuzzer', dependencies: name == 'scenario' ? scenario_dep : report_dep)
endforeach
alias_target('fuzzers', fuzzers)
