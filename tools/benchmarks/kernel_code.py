"""The analysis of a kernel's code, on kernels far larger than most."""
import json
import struct
import subprocess
from pathlib import Path

from harness import BUILD, DEPS, MIB, ROOT, ZEPROF, Bench, Command, Skipped, table

IGA = DEPS / "intel/usr/lib/x86_64-linux-gnu/libiga64.so.2"
OCLOC = ROOT / "tools/simgpu/unpacked-ocloc"
PARTS = 100


def compile_kernel(folder: Path) -> Path:
    """Each part is a loop with a branch, a pointer chase and a division, and has about 100 instructions."""
    body = "".join(f"""\
    __attribute__((opencl_unroll_hint(1))) for (uint k = {part}; k < count; k++) {{
        uint next = index[item + k * {part + 3}];
        float value = values[next];
        if (value > {part})
            values[item] = native_sin(value) * sum;
        else
            item += next / (k + count);
        for (int j = 0; j < 24; j++)
            sum = sum * value + {part} + j;
    }}
""" for part in range(PARTS))
    (folder / "large.cl").write_text(
        "__attribute__((intel_reqd_sub_group_size(16)))\n"
        "kernel void large(global uint *index, global float *values, uint count) {\n"
        f"    uint item = get_global_id(0);\n    float sum = 0;\n{body}    values[item] = sum;\n}}\n")
    subprocess.run([OCLOC, "compile", "-q", "-file", "large.cl", "-device", "pvc", "-options", "-g"],
                   cwd=folder, check=True)
    return folder / "large_pvc.bin"


def repeat_kernel(binary: bytes, end_offset: int, times: int) -> bytes:
    """The compiler takes many minutes for 100,000 instructions, so this repeats the code before `end_offset`, where
    the thread ends. Jumps are relative, and stay right. Only the first copy has source lines."""
    elf = bytearray(binary)
    (table,), (count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
    headers = {at: struct.unpack_from("<4xIQ8xQQ", elf, at) for at in range(table, table + 64 * count, 64)}
    for at, (kind, flags, start, size) in headers.items():
        if flags & 4:  # the code
            code = binary[start:start + end_offset] * times + binary[start + end_offset:start + size]
            struct.pack_into("<QQ", elf, at + 24, len(elf), len(code))
            elf += code
        for symbol in range(start, start + size, 24) if kind == 2 else []:
            if elf[symbol + 4] & 15 == 2:  # a function
                (size_bytes,) = struct.unpack_from("<Q", elf, symbol + 16)
                struct.pack_into("<Q", elf, symbol + 16, size_bytes + end_offset * (times - 1))
    return bytes(elf)


def bench_code(bench: Bench) -> None:
    """A kernel of 100,000 instructions and one of a tenth of that, against ocloc's disassembly of them"""
    if not IGA.exists():
        raise Skipped("needs Intel's compiler")
    zeprof: Command = ["env", f"ZEPROF_IGA={IGA}", ZEPROF]
    compiled = compile_kernel(bench.scratch)
    bench.run([*zeprof, "code", compiled, "--asm", "--format", "json"])
    (end,) = [entry["offset"] for entry in json.loads(bench.output)["kernels"][0]["code"] if "EOT" in entry["asm"]]
    sizes, costs = [], []
    for times in 1, 10:
        binary, trace = bench.scratch / f"{times}.bin", bench.scratch / f"{times}.zeprof"
        binary.write_bytes(repeat_kernel(compiled.read_bytes(), end, times))
        bench.run([BUILD / "tests/stalls/stall-trace", trace, 10**6, binary])
        bench.run([*zeprof, "code", binary, "--format", "json"])
        sizes.append(json.loads(bench.output)["kernels"][0]["instructions"])
        costs.append(bench.compare({
            "ocloc disasm": [OCLOC, "disasm", "-file", binary, "-dump", "dump", "-device", "pvc"],
            "code": [*zeprof, "code", binary],
            "code as JSON": [*zeprof, "code", binary, "--format", "json"],
            "stalls, with samples everywhere": [*zeprof, "stalls", trace],
        }))
    small, large = costs
    table(["", *(f"CPU s, {size:,} instructions" for size in sizes), "peak MiB"],
          [[name, f"{small[name].cpu_s:.3f}", f"{cost.cpu_s:.3f}", f"{cost.peak_bytes / MIB:.0f}"]
           for name, cost in large.items()])
    judge = large.pop("ocloc disasm")
    for name, cost in large.items():
        bench.target(f"{name} against ocloc disasm", cost.cpu_s / judge.cpu_s, 3)
        bench.target(f"{name}, for each instruction, against the small kernel",
                     cost.cpu_s / sizes[1] / (small[name].cpu_s / sizes[0]), 1.3)
