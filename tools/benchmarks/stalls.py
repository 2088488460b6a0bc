"""Stall analysis, at sizes far above a usual run's."""
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, DEPS, MIB, ROOT, ZEPROF, Bench, Command, Skipped, table

INTEL_LIBRARIES = DEPS / "intel/usr/lib/x86_64-linux-gnu"
KERNELS_PER_MODULE = 5
ROWS_PER_KERNEL = 1000


def compile_module(folder: Path) -> bytes:
    """Kernels of over a thousand instructions each, with a line for every few and some inlining."""
    steps = "".join(f"        x = step_up(x, in[(i + {step}) * stride]);\n        y += x * in[i + (int)y];\n"
                    for step in range(48))
    source = "static inline float step_up(float x, float by) {\n    return x * by + native_sin(x);\n}\n" + "".join(
        f"kernel void module_0000_{kernel}(global const float *in, global float *out, int count, int stride) {{\n"
        f"    float x = {kernel}, y = 0;\n"
        f"    for (int i = get_global_id(0); i < count; i += stride) {{\n{steps}    }}\n"
        "    out[get_global_id(0)] = x + y;\n}\n" for kernel in range(KERNELS_PER_MODULE))
    (folder / "kernels.cl").write_text(source)
    if not INTEL_LIBRARIES.exists() or not shutil.which("llvm-dwarfdump"):
        raise Skipped("needs Intel's compiler and llvm-dwarfdump")
    subprocess.run([ROOT / "tools/simgpu/unpacked-ocloc", "compile", "-q",
                    "-file", "kernels.cl", "-device", "pvc", "-options", "-g"], cwd=folder, check=True)
    return (folder / "kernels_pvc.bin").read_bytes()


def write_trace(bench: Bench, module: bytes, kernels: int) -> tuple[Command, list[Path]]:
    """The command that reads a new trace of this many kernels, and their binaries."""
    binaries = [bench.scratch / f"{number}.bin" for number in range(kernels // KERNELS_PER_MODULE)]
    for number, binary in enumerate(binaries):
        binary.write_bytes(module.replace(b"module_0000", b"module_%04d" % number))
    trace = bench.scratch / f"stalls-{kernels}.zeprof"
    bench.run([BUILD / "tests/stalls/stall-trace", trace, ROWS_PER_KERNEL, *binaries])
    print(f"  {int(bench.output):,} rows in {len(binaries) * KERNELS_PER_MODULE:,} kernels")
    return ["env", f"ZEPROF_IGA={INTEL_LIBRARIES / 'libiga64.so.2'}", ZEPROF, "stalls", trace], binaries


def bench_stalls(bench: Bench) -> None:
    """A million stall rows over 1,000 kernels, against llvm-dwarfdump on their debug info, and ten times as many"""
    module = compile_module(bench.scratch)
    stalls, binaries = write_trace(bench, module, bench.scaled(1000))
    costs = bench.compare({
        "llvm-dwarfdump": ["llvm-dwarfdump", "--debug-line", "--debug-info", *binaries],
        "stalls": stalls,
        "stalls, every row as CSV": [*stalls, "--format", "csv"],
        "stalls, every row as JSON": [*stalls, "--format", "json"],
    }, repeats=3)
    table(["", "CPU s", "spread", "peak MiB", "output MB"],
          [[name, f"{cost.cpu_s:.2f}", f"{cost.spread_percent:.0f}%", f"{cost.peak_bytes / MIB:.0f}",
            f"{cost.written_bytes / 1e6:.1f}"] for name, cost in costs.items()])
    judge = costs.pop("llvm-dwarfdump")
    for name, cost in costs.items():
        bench.target(f"{name} against llvm-dwarfdump", cost.cpu_s / judge.cpu_s, 2)
    tenfold = bench.run(write_trace(bench, module, 10 * bench.scaled(1000))[0])
    print(f"  stalls takes {tenfold.cpu_s:.2f} s of CPU and {tenfold.peak_bytes / MIB:.0f} MiB for those")
    bench.target("CPU for ten times the size", tenfold.cpu_s / costs["stalls"].cpu_s, 15)
