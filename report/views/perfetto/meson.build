perfetto_sources = custom_target('timeline.pb', input: ['timeline.proto', 'timeline.options'],
                                 output: ['timeline.pb.c', 'timeline.pb.h'],
                                 command: [find_program('nanopb_generator.py', 'nanopb_generator'), '--quiet',
                                           '-I', meson.current_source_dir(), '-f', '@INPUT1@',
                                           '-D', '@OUTDIR@', 'timeline.proto'])
perfetto_dep = cc.find_library('protobuf-nanopb')
