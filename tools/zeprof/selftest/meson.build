selftest_sources = [files('checks.c', 'counters.c', 'machine_checks.c', 'rig.c', 'selftest.c', 'timing_checks.c'),
                    embed_kernels.process('selftest_kernels.cl')]
