report_sources = files(
  'assemble/analyse.c', 'assemble/flame.c', 'assemble/idle_sites.c', 'assemble/job.c', 'assemble/kernels.c',
  'assemble/labels.c', 'assemble/naming.c', 'assemble/overview.c', 'assemble/passes.c', 'assemble/places.c',
  'assemble/ranges.c', 'assemble/rows.c', 'assemble/run.c', 'assemble/signals.c', 'assemble/step_selection.c',
  'assemble/steps.c',
  'code/addresses.c', 'code/binaries.c', 'code/calls.c', 'code/causes.c', 'code/code_files.c',
  'code/code_findings.c', 'code/code_model.c', 'code/emulation.c', 'code/flow.c', 'code/iga.c',
  'code/iga_library.c', 'code/kinds.c', 'code/lines.c', 'code/listing.c', 'code/loops.c', 'code/messages.c',
  'code/modules.c', 'code/profile.c', 'code/registers.c', 'code/regular_file.c', 'code/sources.c',
  'code/waits.c', 'code/ze_info.c', 'code/zebin.c',
  'common/models.c', 'common/progress.c', 'common/units.c',
  'diagnosis/advice.c', 'diagnosis/balance.c', 'diagnosis/by_cause.c', 'diagnosis/facts.c', 'diagnosis/gains.c',
  'diagnosis/kernel_checks.c', 'diagnosis/limits.c', 'diagnosis/rules.c', 'diagnosis/run_checks.c',
  'diagnosis/site_rules.c', 'diagnosis/stall_checks.c',
  'diff/change.c', 'diff/code.c', 'diff/completeness.c', 'diff/copies.c', 'diff/details.c', 'diff/diff.c',
  'diff/durations.c', 'diff/gate.c', 'diff/kernels.c', 'diff/modes.c', 'diff/pairing.c', 'diff/rare_sizes.c',
  'diff/series.c', 'diff/significance.c', 'diff/sizes.c', 'diff/steps.c', 'diff/totals.c',
  'import/chrome_pytorch.c', 'import/chrome_unitrace.c', 'import/commands.c', 'import/devices.c',
  'import/file_names.c', 'import/foreign.c', 'import/import.c', 'import/input.c', 'import/json_file.c',
  'import/json_stream.c', 'import/layouts.c', 'import/log.c', 'import/log_lines.c', 'import/numbers.c',
  'import/processes.c', 'import/records.c', 'import/spool.c', 'import/store.c', 'import/tables.c',
  'import/tally.c', 'import/text_file.c', 'import/timeline.c', 'import/writing.c', 'import/xves.c',
  'model/analysis.c', 'model/figures.c', 'model/histogram.c', 'model/idle_sites.c', 'model/launch_stats.c',
  'model/place.c', 'model/steps.c', 'model/trend.c',
  'read/card_groups.c', 'read/catalog.c', 'read/chunks.c', 'read/demangle.c', 'read/parallel.c',
  'read/recorded_file.c', 'read/selection.c', 'read/source_names.c', 'read/ticks.c', 'read/traces.c',
  'read/visit.c', 'read/waiting.c', 'read/walk.c', 'read/walk_host.c', 'read/walk_samples.c',
  'reduce/counters.c', 'reduce/estimates.c', 'reduce/idle_rows.c', 'reduce/layout.c', 'reduce/merge.c',
  'reduce/reduction.c', 'reduce/sites.c', 'reduce/stats_merge.c', 'reduce/strata.c', 'reduce/summary_load.c',
  'reduce/summary_save.c', 'reduce/validity.c',
  'scan/attribution.c', 'scan/buckets.c', 'scan/card_group.c', 'scan/fold.c', 'scan/host_time.c',
  'scan/idle_sites.c', 'scan/intake.c', 'scan/kernel_places.c', 'scan/kernel_sensors.c', 'scan/launch_calls.c',
  'scan/order.c', 'scan/overlap.c', 'scan/pooling.c', 'scan/python_frames.c', 'scan/queries.c',
  'scan/sampling.c', 'scan/scan.c', 'scan/site_sums.c', 'scan/stacks.c', 'scan/telemetry.c',
  'scan/time_split.c', 'scan/timelines.c', 'scan/unseen.c',
  'scan/steps/candidates.c', 'scan/steps/excerpt.c', 'scan/steps/families.c', 'scan/steps/instances.c',
  'scan/steps/loop.c', 'scan/steps/nesting.c', 'scan/steps/phase.c', 'scan/steps/steps.c',
  'scan/steps/totals.c',
  'views/columns.c', 'views/format.c', 'views/limits.c', 'views/losses.c', 'views/markdown.c', 'views/output.c',
  'views/stalls_data.c', 'views/terminal.c',
  'views/export/chrome.c', 'views/export/csv.c', 'views/export/folded.c', 'views/export/report_csv.c',
  'views/export/schema.c', 'views/export/sqlite.c', 'views/export/tracks.c',
  'views/export/perfetto/perfetto.c',
  'views/json/code.c', 'views/json/diff.c', 'views/json/idle_sites.c', 'views/json/json.c',
  'views/json/kernels.c', 'views/json/print.c', 'views/json/report.c', 'views/json/steps.c',
  'views/page/page.c', 'views/page/page_code.c', 'views/page/page_listings.c', 'views/page/page_report.c',
  'views/page/page_timeline.c',
  'views/text/brief.c', 'views/text/code.c', 'views/text/diff.c', 'views/text/diff_markdown.c',
  'views/text/diff_parts.c', 'views/text/findings.c', 'views/text/host.c', 'views/text/idle_sites.c',
  'views/text/kernel.c', 'views/text/kernel_table.c', 'views/text/run.c', 'views/text/running.c',
  'views/text/stack_texts.c', 'views/text/stalls.c', 'views/text/steps.c', 'views/text/table.c',
  'views/text/text.c',
)

subdir('views/page')
subdir('views/export/perfetto')

if has_vendor
  csv = declare_dependency(link_with: static_library('csv', vendor_dir / 'libcsv/libcsv.c', c_args: '-w'))
else
  csv = cc.find_library('csv')
endif

report_libraries = [trace_dep, glib, jansson, math, perfetto_dep, dependency('gio-2.0', include_type: 'system'),
                    dependency('libdw', version: '>=0.176'), libelf, yaml, dependency('sqlite3', version: '>=3.26'),
                    dependency('yajl', version: '>=2.1'), dependency('zlib'), csv]
# Copying two fields as one vector just after they were stored singly stalls the processor, at every launch.
report = static_library('report', report_sources, page_sources, perfetto_sources, dependencies: report_libraries,
                        c_args: ['-fno-tree-slp-vectorize', '-fno-semantic-interposition'])
report_dep = declare_dependency(link_with: report, dependencies: report_libraries)
