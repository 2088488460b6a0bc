simgpu_dependencies = [level_zero, glib, jansson, math, threads, dl, libelf, yaml]

simgpu_scenario_sources = files('base/catalogue.c', 'base/keys.c', 'base/release.c', 'base/scenario.c')
scenario_dep = declare_dependency(sources: simgpu_scenario_sources, include_directories: root_include,
                                  dependencies: [level_zero, glib, math])

simgpu = static_library('simulator', simgpu_scenario_sources,
  'dispatch.c', 'driver.c',
  'base/call.c', 'base/caller.c', 'base/clock.c', 'base/ledger.c', 'base/machine.c', 'base/object.c',
  'code/function.c', 'code/kernel.c', 'code/module.c', 'code/ocloc.c', 'code/opencl.c', 'code/sites.c',
  'code/spirv.c', 'code/zebin.c',
  'core/command.c', 'core/device.c', 'core/device_api.c', 'core/engine.c', 'core/event.c', 'core/event_host.c',
  'core/graph.c', 'core/ipc.c', 'core/launch.c', 'core/list.c', 'core/memory.c', 'core/mutation.c',
  'core/queue.c', 'core/signals.c', 'core/transfer.c', 'core/visit.c',
  'metrics/calculate.c', 'metrics/counter_tap.c', 'metrics/counters.c', 'metrics/groups.c', 'metrics/metrics.c',
  'metrics/query.c', 'metrics/report.c', 'metrics/stall_tap.c', 'metrics/streamer.c',
  'sysman/component.c', 'sysman/power.c', 'sysman/sensors.c', 'sysman/sysman.c',
  include_directories: root_include, dependencies: simgpu_dependencies, pic: true)

# A second driver must be a second file. Neither may be unloaded: the device's thread outlives the loader.
# The loader exports the same names, so calls within the driver are bound when it is linked.
simgpu_libraries = []
foreach name, number : {'simgpu': 0, 'simgpu2': 1}
  simgpu_libraries += shared_module(name, 'driver_number.c', c_args: '-DDRIVER_NUMBER=@0@'.format(number),
    include_directories: root_include, dependencies: simgpu_dependencies, link_whole: simgpu,
    link_args: ['-Wl,-z,nodelete,-Bsymbolic', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
    link_depends: 'exports.map', install: true, install_dir: get_option('libdir') / 'zeprof')
endforeach

# Without sanitizers, so that it can be preloaded into any program.
simgpu_libraries += shared_module('simclock', 'fast_clock.c', override_options: 'b_sanitize=none',
                                  install: true, install_dir: get_option('libdir') / 'zeprof')

install_data('../examples/demo.scenario', install_dir: get_option('datadir') / 'zeprof/examples')
