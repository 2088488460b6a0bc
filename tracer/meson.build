trace_sources = files(
  'trace/binaries.c', 'trace/builder.c', 'trace/decode.c', 'trace/encode.c', 'trace/file.c', 'trace/log.c',
  'trace/log_records.c', 'trace/messages.c', 'trace/recover.c', 'trace/ring.c', 'trace/streams.c',
  'trace/symbol.c', 'trace/thread.c', 'trace/writer.c',
)

tracer_sources = files(
  'host/calls.c', 'host/mappings.c', 'host/memory.c', 'host/ranges.c', 'host/stacks.c',
  'kernels/activity.c', 'kernels/devices.c', 'kernels/instances.c', 'kernels/local_arguments.c',
  'kernels/modules.c', 'kernels/pattern.c', 'kernels/polling.c', 'kernels/shapes.c', 'kernels/traits.c',
  'kernels/variants.c',
  'launches/append.c', 'launches/borrowed.c', 'launches/counter_events.c', 'launches/dispatches.c',
  'launches/ending.c', 'launches/events.c', 'launches/executions.c', 'launches/extensions.c',
  'launches/forward.c', 'launches/graph_copies.c', 'launches/graphs.c', 'launches/holds.c',
  'launches/launches.c', 'launches/lending.c', 'launches/lists.c', 'launches/method.c', 'launches/mutations.c',
  'launches/overlap.c', 'launches/own_timers.c', 'launches/patience.c', 'launches/pools.c', 'launches/queue.c',
  'launches/recording.c', 'launches/replay.c', 'launches/signals.c', 'launches/snapshot.c', 'launches/tally.c',
  'launches/timers.c', 'launches/timestamps.c', 'launches/transfers.c', 'launches/visits.c', 'launches/waits.c',
  'metrics/activation_lock.c', 'metrics/budget.c', 'metrics/bursts.c', 'metrics/catalog.c', 'metrics/claim.c',
  'metrics/collector.c', 'metrics/descriptors.c', 'metrics/device_counters.c', 'metrics/election.c',
  'metrics/group.c', 'metrics/loaded_groups.c', 'metrics/metrics.c', 'metrics/obstacle.c', 'metrics/owner.c',
  'metrics/pacing.c', 'metrics/plan.c', 'metrics/probe.c', 'metrics/queries.c', 'metrics/query_choice.c',
  'metrics/query_pool.c', 'metrics/query_quotas.c', 'metrics/query_results.c', 'metrics/row_clock.c',
  'metrics/rows.c', 'metrics/sampler.c', 'metrics/stalls.c', 'metrics/store.c', 'metrics/stream.c',
  'metrics/stream_guard.c', 'metrics/tile.c', 'metrics/windows.c',
  'run/admission.c', 'run/background.c', 'run/clues.c', 'run/contents.c', 'run/control.c', 'run/directory.c',
  'run/dispatch.c', 'run/environment.c', 'run/log_context.c', 'run/parse.c', 'run/parts.c', 'run/process.c',
  'run/rank.c', 'run/run.c', 'run/run_folder.c', 'run/secrets.c', 'run/settings.c', 'run/steering.c',
  'telemetry/clock_lock.c', 'telemetry/guardian.c', 'telemetry/sensors.c', 'telemetry/sources.c',
  'telemetry/sysman.c', 'telemetry/telemetry.c',
  'ze/api.c', 'ze/callbacks.c', 'ze/device.c', 'ze/handles.c', 'ze/logged_calls.c', 'ze/machine.c',
  'ze/remedy.c', 'ze/tile_lock.c',
)

# uthash must not exit the profiled program when memory runs out.
# Vectorising packs small structs into wide loads that stall on store forwarding: 15 ns a launch.
tracer_args = ['-DHASH_NONFATAL_OOM=1', '-ftls-model=initial-exec', '-fno-tree-vectorize']

trace = static_library('trace', trace_sources, c_args: tracer_args, include_directories: root_include,
                       dependencies: threads, gnu_symbol_visibility: 'hidden')
trace_dep = declare_dependency(link_with: trace, include_directories: root_include, dependencies: [threads, dl])

tracer = static_library('tracer', tracer_sources, c_args: tracer_args, dependencies: [trace_dep, level_zero],
                        gnu_symbol_visibility: 'hidden')
tracer_dep = declare_dependency(link_with: tracer, dependencies: [trace_dep, level_zero])
