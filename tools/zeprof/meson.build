command_sources = ioctl_sources + files(
  'child.c', 'cli.c', 'ctl.c', 'diff.c', 'doctor.c', 'export.c', 'gpus.c', 'import.c', 'inventory.c',
  'list.c', 'main.c', 'merge.c', 'monitor.c', 'record.c', 'report.c', 'selecting.c', 'sim.c', 'stalls.c',
  'top.c', 'unitrace.c', 'watch.c', 'relay.c', 'witness.c',
  'empty_run.c',
)
