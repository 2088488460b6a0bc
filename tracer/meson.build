trace_sources = files(
  'base/handles.c', 'base/state.c', 'base/thread.c',
  'format/body.c', 'format/builder.c', 'format/debug_info.c', 'format/decode.c', 'format/demangle.c',
  'format/elf_view.c', 'format/encode.c', 'format/file.c', 'format/libraries.c', 'format/metric_names.c',
  'format/name_parts.c', 'format/operation.c', 'format/pattern.c', 'format/result.c', 'format/symbol.c',
  'writer/binaries.c', 'writer/limit.c', 'writer/log.c', 'writer/log_records.c', 'writer/messages.c',
  'writer/recover.c', 'writer/ring.c', 'writer/streams.c', 'writer/sums.c', 'writer/writer.c',
)

tracer_sources = files(
  'host/blocking_calls.c', 'host/calls.c', 'host/frame_rules.c', 'host/kokkos.c', 'host/mappings.c', 'host/memory.c',
  'host/python.c', 'host/python_layout.c', 'host/ranges.c', 'host/sites.c', 'host/stacks.c', 'host/state.c',
  'host/unwind.c',
  'kernels/activity.c', 'kernels/code_hash.c', 'kernels/devices.c', 'kernels/instances.c',
  'kernels/launch_labels.c', 'kernels/local_arguments.c', 'kernels/modules.c', 'kernels/pattern.c',
  'kernels/polling.c', 'kernels/shapes.c', 'kernels/shared_functions.c', 'kernels/source_files.c',
  'kernels/state.c', 'kernels/traits.c', 'kernels/variants.c',
  'launches/append.c', 'launches/borrowed.c', 'launches/bounded_wait.c', 'launches/completion.c',
  'launches/counter_events.c', 'launches/dispatches.c', 'launches/events.c', 'launches/executions.c',
  'launches/extensions.c', 'launches/forward.c', 'launches/graph_copies.c', 'launches/graphs.c',
  'launches/holds.c', 'launches/launches.c', 'launches/lending.c', 'launches/lists.c', 'launches/method.c',
  'launches/mutations.c', 'launches/overlap.c', 'launches/own_timers.c', 'launches/pools.c', 'launches/queue.c',
  'launches/recorded_list.c', 'launches/replay.c', 'launches/signals.c', 'launches/snapshot.c',
  'launches/state.c', 'launches/timers.c', 'launches/timestamps.c', 'launches/transfers.c',
  'launches/unwritten_totals.c', 'launches/visits.c', 'launches/waits.c',
  'metrics/activation_lock.c', 'metrics/budget.c', 'metrics/bursts.c', 'metrics/catalog.c',
  'metrics/collector.c', 'metrics/descriptors.c', 'metrics/device_counters.c', 'metrics/election.c',
  'metrics/failure_reason.c', 'metrics/group.c', 'metrics/loaded_groups.c', 'metrics/metrics.c',
  'metrics/owner.c', 'metrics/pacing.c', 'metrics/plan.c', 'metrics/queries.c', 'metrics/query_choice.c',
  'metrics/query_pool.c', 'metrics/query_quotas.c', 'metrics/query_results.c', 'metrics/row_clock.c',
  'metrics/rows.c', 'metrics/sampler.c', 'metrics/stall_records.c', 'metrics/stalls.c', 'metrics/state.c',
  'metrics/store.c', 'metrics/stream.c', 'metrics/stream_guard.c', 'metrics/tile.c', 'metrics/windows.c',
  'session/admission.c', 'session/background.c', 'session/clues.c', 'session/collectors.c',
  'session/contents.c', 'session/control.c', 'session/dispatch.c', 'session/environment.c',
  'session/late_faults.c', 'session/log_context.c', 'session/output_dir.c', 'session/parse.c',
  'session/process.c', 'session/rank.c', 'session/run_exit.c', 'session/run_folder.c', 'session/run_start.c',
  'session/run_steering.c', 'session/secrets.c', 'session/settings.c', 'session/shortcut.c', 'session/state.c',
  'session/steering.c',
  'telemetry/sensors.c', 'telemetry/sources.c', 'telemetry/state.c', 'telemetry/sysman.c',
  'telemetry/telemetry.c',
  'ze/api.c', 'ze/callbacks.c', 'ze/clock_pair.c', 'ze/device.c', 'ze/logged_calls.c', 'ze/machine.c', 'ze/remedy.c',
  'ze/state.c',
  'ze/tile_lock.c',
)

# uthash must not exit the profiled program when memory runs out.
# Vectorising packs small structs into wide loads that stall on store forwarding: 15 ns a launch.
tracer_args = ['-DHASH_NONFATAL_OOM=1', '-ftls-model=initial-exec', '-fno-tree-vectorize']

# The demangler is static, and needs only libc. The C++ runtime's own refuses many of SYCL's symbols.
if has_vendor
  demangler = declare_dependency(link_with: static_library(
    'demangler', vendor_dir / 'libiberty/cp-demangle.c', gnu_symbol_visibility: 'hidden',
    c_args: ['-w', '-I' + vendor_dir / 'include/libiberty', '-DHAVE_STDLIB_H', '-DHAVE_STRING_H', '-DHAVE_ALLOCA_H',
             '-DHAVE_LIMITS_H', '-DHAVE_DECL_BASENAME=1']))
else
  demangler = cc.find_library('iberty', has_headers: 'libiberty/ansidecl.h')
endif

trace = static_library('trace', trace_sources, c_args: tracer_args, include_directories: root_include,
                       dependencies: threads, gnu_symbol_visibility: 'hidden')
trace_dep = declare_dependency(link_with: trace, include_directories: root_include,
                               dependencies: [threads, dl, demangler])

tracer = static_library('tracer', tracer_sources, c_args: tracer_args, dependencies: [trace_dep, level_zero],
                        gnu_symbol_visibility: 'hidden')
tracer_dep = declare_dependency(link_with: tracer, dependencies: [trace_dep, level_zero])
