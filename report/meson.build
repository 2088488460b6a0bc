report_sources = files(
  'common/models.c', 'common/units.c',
  'read/catalog.c', 'read/chunks.c', 'read/demangle.c', 'read/parallel.c', 'read/parties.c',
  'read/recording.c', 'read/selection.c', 'read/ticks.c', 'read/traces.c', 'read/visit.c', 'read/waiting.c',
  'read/walk.c', 'read/walk_host.c', 'read/walk_samples.c',
  'import/commands.c', 'import/devices.c', 'import/import.c', 'import/layouts.c', 'import/numbers.c',
  'import/records.c', 'import/tables.c', 'import/text_file.c',
  'analysis/analysis.c', 'analysis/assemble_job.c', 'analysis/assemble_kernels.c', 'analysis/assemble_rows.c',
  'analysis/assemble_run.c', 'analysis/counters.c', 'analysis/diff.c', 'analysis/estimates.c',
  'analysis/figures.c',
  'analysis/flame.c', 'analysis/histogram.c', 'analysis/labels.c', 'analysis/layout.c', 'analysis/merge.c',
  'analysis/naming.c', 'analysis/overview.c', 'analysis/reduction.c', 'analysis/signals.c',
  'analysis/significance.c', 'analysis/sites.c', 'analysis/stacks.c', 'analysis/summary_load.c',
  'analysis/summary_save.c', 'analysis/tally.c', 'analysis/trend.c', 'analysis/strata.c', 'analysis/validity.c',
  'analysis/code/binaries.c', 'analysis/code/flow.c', 'analysis/code/iga.c', 'analysis/code/lines.c',
  'analysis/code/listing.c', 'analysis/code/modules.c', 'analysis/code/regular_file.c',
  'analysis/code/sources.c', 'analysis/code/zebin.c',
  'analysis/diagnosis/facts.c', 'analysis/diagnosis/kernel_checks.c', 'analysis/diagnosis/limits.c',
  'analysis/diagnosis/rules.c', 'analysis/diagnosis/run_checks.c',
  'analysis/scan/attribution.c', 'analysis/scan/cells.c', 'analysis/scan/fold.c', 'analysis/scan/gauges.c',
  'analysis/scan/intake.c', 'analysis/scan/order.c', 'analysis/scan/party.c', 'analysis/scan/places.c',
  'analysis/scan/scan.c', 'analysis/scan/time_split.c', 'analysis/scan/company.c', 'analysis/scan/queries.c',
  'analysis/scan/host_time.c', 'analysis/scan/kernel_sensors.c', 'analysis/scan/sampling.c', 'analysis/scan/unseen.c',
  'views/diff_json.c', 'views/diff_text.c', 'views/format.c', 'views/json.c', 'views/json_kernels.c',
  'views/json_report.c', 'views/limits.c', 'views/output.c', 'views/report_csv.c', 'views/stalls_data.c',
  'views/stalls_text.c', 'views/table.c', 'views/text.c', 'views/text_host.c', 'views/text_kernel.c',
  'views/text_run.c', 'views/text_table.c',
  'views/export/chrome.c', 'views/export/csv.c', 'views/export/folded.c', 'views/export/schema.c',
  'views/export/sqlite.c', 'views/export/tracks.c',
  'views/page/page.c', 'views/page/page_listings.c', 'views/page/page_report.c', 'views/page/page_timeline.c',
  'views/perfetto/perfetto.c',
)

subdir('views/page')
subdir('views/perfetto')

if has_vendor
  csv = declare_dependency(link_with: static_library('csv', vendor_dir / 'libcsv/libcsv.c', c_args: '-w'))
else
  csv = cc.find_library('csv')
endif

# Only the static libsupc++ has the demangler's callback form, which can be stopped on a hostile symbol.
report_libraries = [trace_dep, glib, jansson, math, perfetto_dep, dependency('gio-2.0', include_type: 'system'),
                    dependency('libdw', version: '>=0.176'), libelf, yaml, dependency('sqlite3', version: '>=3.26'),
                    csv, cc.find_library('supc++', static: true), cc.find_library('stdc++')]
# Copying two fields as one vector just after they were stored singly stalls the processor, at every launch.
report = static_library('report', report_sources, page_sources, perfetto_sources, dependencies: report_libraries,
                        c_args: ['-fno-tree-slp-vectorize', '-fno-semantic-interposition'])
report_dep = declare_dependency(link_with: report, dependencies: report_libraries)
