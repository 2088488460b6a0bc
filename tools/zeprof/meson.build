command_sources = ioctl_sources + files(
  'child.c', 'cli.c', 'code.c', 'ctl.c', 'ctl_capture.c', 'ctl_status.c',
  'diff.c', 'doctor.c', 'empty_run.c', 'export.c', 'import.c', 'inventory.c',
  'list.c', 'main.c', 'merge.c', 'monitor.c', 'record.c', 'relay.c', 'report.c', 'selecting.c', 'sim.c',
  'stalls.c', 'top.c', 'unitrace.c', 'watch.c', 'witness.c',
  'gpu/clock_lock.c', 'gpu/counter_session.c', 'gpu/gpus.c', 'gpu/guardian.c', 'gpu/probe.c',
)
