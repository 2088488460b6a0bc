"""Import, at sizes far above a usual run's."""
import json

from harness import MIB, ZEPROF, Bench, Failed

THREADS = 2
LAUNCH_BYTES = 760


def bench_import(bench: Bench) -> None:
    """Import of 1 GB of metric queries over 10,000 kernels and shapes"""
    counters = range(60)
    values = ",".join(str(7919 * counter ** 3) for counter in counters)
    path = bench.scratch / "metrics_0.csv"
    with open(path, "w") as file:
        size = file.write("Kernel,GlobalInstanceId,SubDeviceId,GpuTime[ns],GpuCoreClocks[cycles],XVE_ACTIVE[%],"
                          "QueryBeginTime[ns]," + ",".join(f"COUNTER_{counter}[events]" for counter in counters) + "\n")
        launch = 0
        while size < bench.scaled(10**9):
            launch += 1
            size += file.write(f'"solver::step<float, {launch % 1000}>[SIMD32 {{{1 + launch // 1000 % 10}; 1; 1}} '
                               f'{{256; 1; 1}}]",{launch},0,8000,12800,61.250000,{launch * 10000},{values}\n\n')
    cost = bench.run([ZEPROF, "import", path, "-o", "import.zeprof"])
    print(f"  {size / 1e6:,.0f} MB, {launch:,} rows: {cost.cpu_s:.1f} s of CPU, {size / 1e6 / cost.cpu_s:.0f} MB/s")
    bench.target("peak memory", cost.peak_bytes / MIB, 100, " MiB")


def bench_import_json(bench: Bench) -> None:
    """Import of 1 GB of unitrace's Chrome JSON, whose two threads are written one after the other"""
    launches = bench.scaled(10**9) // LAUNCH_BYTES // THREADS
    path = bench.scratch / "app.900.json"
    with open(path, "w") as file:
        size = file.write('{ "traceEvents":[\n'
                          '{"ph": "M", "name": "process_name", "pid": 900, "args": {"name": "HOST<n>"}}')
        for thread in range(THREADS):
            device, host = f'"tid": {2**32 - 1 - thread}, "pid": {2**32 - 1}', f'"tid": {900 + thread}, "pid": 900'
            numbers = range(1 + thread, 1 + launches * THREADS, THREADS)
            for number in numbers:
                start = f'"ts": {18 * 10**14 + 10 * number}.250000'
                size += file.write(
                    f',\n{{"ph": "X", {device}, "name": "solver::step<float, {number % 1000}>[SIMD32 {{64; 1; 1}} '
                    f'{{256; 1; 1}}]", "cat": "gpu_op", {start}, "dur": 8.000000, "args": {{"id": "{number}"}}}},\n'
                    f'{{"ph": "t", {device}, "name": "dep", "cat": "Flow_H2D_{number}_0", {start}, "id": {number}}},\n'
                    f'{{"ph": "s", {device}, "name": "dep", "cat": "Flow_D2H_{number}_0", {start}, "id": {number}}}')
            for number in numbers:
                start = f'"ts": {18 * 10**14 + 10 * number - 5}.000000'
                size += file.write(
                    f',\n{{"ph": "X", {host}, "name": "zeCommandListAppendLaunchKernel", "cat": "cpu_op", {start}, '
                    f'"dur": 2.000000, "id": 0}},\n'
                    f'{{"ph": "s", {host}, "name": "dep", "cat": "Flow_H2D_{number}_0", {start}, "id": {number}}}')
        size += file.write("\n]\n}\n")
    trace = bench.scratch / "import.zeprof"
    cost = bench.run([ZEPROF, "import", path, "-o", trace])
    print(f"  {size / 1e6:,.0f} MB, {launches * THREADS:,} launches: {cost.cpu_s:.1f} s of CPU, "
          f"{size / 1e6 / cost.cpu_s:.0f} MB/s")
    bench.target("peak memory", cost.peak_bytes / MIB, 100, " MiB")
    bench.run([ZEPROF, "report", trace, "--format", "json"])
    report = json.loads(bench.output)
    if report["losses"] or report["summary"]["gpu_busy_ns"] != 8000 * launches * THREADS:
        raise Failed(f"the trace is not whole: {report['summary']}, {report['losses']}")
