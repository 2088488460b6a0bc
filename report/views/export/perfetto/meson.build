if has_vendor
  perfetto_command = ['cp', vendor_dir / 'generated/timeline.pb.c', vendor_dir / 'generated/timeline.pb.h', '@OUTDIR@']
  perfetto_dep = declare_dependency(link_with: static_library('nanopb', vendor_dir / 'nanopb/pb_common.c',
                                                              vendor_dir / 'nanopb/pb_encode.c', c_args: '-w'))
else
  perfetto_command = [find_program('nanopb_generator.py', 'nanopb_generator'), '--quiet',
                      '-I', meson.current_source_dir(), '-f', '@INPUT1@', '-D', '@OUTDIR@', 'timeline.proto']
  perfetto_dep = cc.find_library('protobuf-nanopb')
endif
perfetto_sources = custom_target('timeline.pb', input: ['timeline.proto', 'timeline.options'],
                                 output: ['timeline.pb.c', 'timeline.pb.h'], command: perfetto_command)
