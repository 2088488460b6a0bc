selftest_sources = [files('checks.c', 'rig.c', 'selftest.c'), embed_kernels.process('selftest_kernels.cl')]
