"""`zeprof stalls`: from samples to instructions, loops and source lines."""
import csv
import io
import os
import re
import shutil
from collections import Counter

import pytest

from beds import IntelDriver, ROOT, Simulator, program, sycl_program
from intel_tools import KernelLines, compile_kernels, debug_elf, with_iga

REASONS = ["SbidStall", "Active", "DistStall", "SyncStall", "PipeStall", "SendStall", "ControlStall",
           "InstrFetchStall", "OtherStall"]


def place_of(entry):
    return os.path.basename(entry["file"]), entry["line"]


@pytest.mark.parametrize("device", ["pvc", "bmg"])
@pytest.mark.parametrize("source, symbol", [("example_kernels.cl", "mandelbrot"),
                                            ("sycl_example.cpp", "_ZTS9SumBlocks")])
def test_samples_decoded_by_intels_driver_land_on_the_lines_of_llvm_dwarfdump(lab, device, source, symbol):
    command = [sycl_program(), "--steps", 2] if source.endswith(".cpp") else [program("examples/zeprof-example"), 2]
    how = {"options": ["--collect", "stalls"], "status": None}  # kernels do not run, so the results are wrong
    judge = KernelLines(debug_elf(lab.record(command, IntelDriver(device), **how).trace, symbol), symbol)
    chains = {offset: judge.chain(offset) for offset in judge.rows if offset and judge.rows[offset][1]}
    assert len(chains) >= 10 and any(len(chain) > 1 for chain in chains.values())

    placed = " ".join(f"{symbol}+{offset:#x}:{REASONS[i % len(REASONS)]}={i % 200 + 1}"
                      for i, offset in enumerate(chains))
    run = lab.record(command, IntelDriver(device), env={"XE_STALLS": placed}, **how)
    by_offset, by_line = Counter(), Counter()
    for record in run.ledger["stall"]:
        chain = chains[record["offset"]]
        by_offset[record["offset"], record["reason"]] += record["count"]
        by_line[next((place for place in chain if place[0] == source), chain[0])] += record["count"]
    assert {offset for offset, _ in by_offset} == set(chains)

    stalls = lab.json("stalls", run.trace, env=with_iga())
    (kernel,) = stalls["kernels"]
    assert (kernel["symbol"], stalls["unattributed"], stalls["ambiguous"]) == (symbol, 0, 0)
    assert {(entry["offset"], reason): count for entry in kernel["instructions"]
            for reason, count in entry["stalls"].items() if count} == by_offset
    assert {entry["offset"]: [place_of(entry), *map(place_of, entry["inlined_at"])]
            for entry in kernel["instructions"]} == chains
    assert all(entry["asm"] for entry in kernel["instructions"])
    # Where the debug info's chain lacks the user's line, zeprof may find it by the function's only call.
    for entry in kernel["instructions"]:
        chain, found = chains[entry["offset"]], (os.path.basename(entry["user_file"]), entry["user_line"])
        if source not in dict(chain) and found[0] == source:
            assert found in [place for _, place in judge.calls]
            by_line.update({found: entry["samples"], chain[0]: -entry["samples"]})
    assert {place_of(line): line["samples"] for line in kernel["lines"]} == +by_line
    text = (ROOT / "tools/examples" / source).read_text().splitlines()
    assert all(line["source"] == text[line["line"] - 1].strip()
               for line in kernel["lines"] if place_of(line)[0] == source)


def compiled(lab, name, text):
    (lab.folder / f"{name}.cl").write_text(text)
    return compile_kernels(lab.folder / f"{name}.cl")


def test_module_made_of_several_native_binaries_has_the_lines_of_each(lab):
    binaries = {name: compiled(lab, name, "\n" * blank + f"kernel void {name}(global int *x) {{ x[x[0]] += 3; }}\n")
                for name, blank in (("first", 2), ("second", 6))}
    offsets = {name: max(offset for offset, (_, line) in KernelLines(binary, name).rows.items() if line)
               for name, binary in binaries.items()}
    run = lab.record([program("stalls/native-launches"), "first,second", *binaries.values()], IntelDriver(),
                     ["--collect", "stalls"],
                     env={"XE_STALLS": " ".join(f"{name}+{offset:#x}:Active=5" for name, offset in offsets.items())})
    assert {kernel["symbol"]: [place_of(line) for line in kernel["lines"]]
            for kernel in lab.json("stalls", run.trace)["kernels"]} == \
        {"first": [("first.cl", 3)], "second": [("second.cl", 7)]}


def test_call_stack_is_not_taken_for_spills(lab):
    hungry = "".join(f"float16 v{i} = x[i + {i}];" for i in range(24)) + "x[0] = 0; barrier(CLK_GLOBAL_MEM_FENCE);" + \
        "".join(f"x[i + {i}] = v{i};" for i in range(24))
    binary = compiled(lab, "calls", "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
                      "kernel void plain(global int *x) { x[0] = 1; }\n"
                      "kernel void recurses(global int *x) { x[1] = fib(x[0]); }\n"
                      f"kernel void hungry(global float16 *x) {{ int i = get_global_id(0); {hungry} }}\n")
    stack_bytes, spill_bytes = map(int, re.findall(rb"spill_size: +(\d+)", binary.read_bytes()))
    run = lab.record([program("stalls/native-launches"), "plain,recurses,hungry", binary], IntelDriver())
    assert stack_bytes > 0
    assert {name: kernel["variants"][0]["spill_bytes"] for name, kernel in run.kernels.items()} == \
        {"plain": 0, "recurses": None, "hungry": spill_bytes}
    assert [name for name, kernel in run.kernels.items()
            if any(finding["rule"] == "spills" for finding in kernel["findings"])] == ["hungry"]


KERNELS = """\
kernel void chase(global const uint *next, global uint *out, uint hops) {
    uint link = get_global_id(0);
    __attribute__((opencl_unroll_hint(1))) for (uint hop = 0; hop < hops; hop++)
        link = next[link]; // the slow load
    out[get_global_id(0)] = link;
}
kernel void first_twin(global float *values) {
    values[get_global_id(0)] += 1;
}
kernel void second_twin(global float *values) {
    values[get_global_id(0)] += 1;
}
"""


@pytest.fixture(scope="module")
def zebin(module_lab):
    source = module_lab.folder / "kernels.cl"
    source.write_text(KERNELS)
    return compile_kernels(source)


def trace_of(lab, binary):
    """Every eighth byte of every kernel has one Active and two SbidStall samples."""
    lab.run([program("stalls/stall-trace"), "all.zeprof", 100000, binary])
    return "all.zeprof"


def kernels_of(lab, trace, *options, **how):
    return {kernel["symbol"]: kernel for kernel in lab.json("stalls", trace, *options, **how)["kernels"]}


def patched(lab, zebin, old, new):
    assert len(old) == len(new) and old in zebin.read_bytes()
    (lab.folder / "patched.bin").write_bytes(zebin.read_bytes().replace(old, new))
    return lab.folder / "patched.bin"


def test_scoreboard_stall_in_a_loop_names_the_load_of_the_previous_iteration(lab, zebin):
    chase = kernels_of(lab, trace_of(lab, zebin), env=with_iga())["chase"]
    (loop,) = chase["loops"]
    inside = [entry
              for entry in chase["instructions"] if loop["first_offset"] <= entry["offset"] <= loop["last_offset"]]
    (load,) = [entry for entry in inside if "load.ugm" in (entry["asm"] or "")]
    token = re.search(r"\$\d+", load["asm"]).group()
    (consumer,) = [entry for entry in inside if token + ".dst" in (entry["asm"] or "")]
    assert consumer["offset"] < load["offset"]
    assert (consumer["waits_for"]["offset"], consumer["waits_for"]["kind"]) == (load["offset"], "load")
    assert place_of(consumer["waits_for"]) == ("kernels.cl", 4)
    assert (place_of(loop), loop["samples"]) == (("kernels.cl", 3), 3 * len(inside))

    listing = lab.zeprof("stalls", "all.zeprof", "--kernel", "chase", "--asm", env=with_iga()).stdout
    assert f"waits for the load at {load['offset']:#x}, kernels.cl:4" in listing
    assert "kernels.cl:4  link = next[link]; // the slow load" in listing


def test_units_whose_relocations_lost_their_names_keep_their_own_lines(lab, zebin):
    binary = bytearray(zebin.read_bytes())
    headers = [binary[at:at + 64] for at in range(int.from_bytes(binary[40:48], "little"), len(binary), 64)]
    (table,) = [header for header in headers if header[4:8] == b"\2\0\0\0"]
    start, size = (int.from_bytes(table[at:at + 8], "little") for at in (24, 32))
    for symbol in range(start, start + size, 24):
        if binary[symbol + 4] == 1:  # a local object, as the compiler marks what debug info refers to
            binary[symbol:symbol + 4] = bytes(4)
    (lab.folder / "nameless.bin").write_bytes(binary)
    kernels = kernels_of(lab, trace_of(lab, "nameless.bin"))
    for symbol, first, needed, last in [("chase", 1, 4, 6), ("first_twin", 7, 8, 9), ("second_twin", 10, 11, 12)]:
        lines = {line["line"] for line in kernels[symbol]["lines"]}
        assert needed in lines and lines <= set(range(first, last + 1))


def test_without_debug_info_or_iga_offsets_stay_and_the_remedy_is_named(lab):
    (lab.folder / "plain.cl").write_text(KERNELS)
    trace = trace_of(lab, compile_kernels(lab.folder / "plain.cl", options="-cl-std=CL2.0"))
    no_iga = {"ZEPROF_IGA": lab.folder / "absent.so"}
    chase = kernels_of(lab, trace, env=no_iga)["chase"]
    assert [entry["offset"] for entry in chase["instructions"]] == list(range(0, chase["samples"] // 3 * 8, 8))
    assert {(entry["asm"], entry["line"]) for entry in chase["instructions"]} == {(None, None)}
    text = " ".join(lab.zeprof("stalls", trace, env=no_iga).stdout.split())
    assert "Build with -g" in text and "ZEPROF_IGA is set" in text
    assert "libigc2" in lab.zeprof("stalls", trace, env={"ZEPROF_IGA": "libm.so.6"}).stdout


def test_every_file_whose_text_is_shown_is_named(lab, zebin):
    trace, source = trace_of(lab, zebin), str(zebin.with_name("kernels.cl"))
    assert source in lab.zeprof("stalls", trace).stdout
    assert source in lab.zeprof("stalls", trace, "--format", "json").stderr
    assert kernels_of(lab, trace)["chase"]["source_files"] == [source]
    assert "slow load" not in lab.zeprof("stalls", trace, "--asm", "--no-source").stdout


def test_moved_sources_are_found_under_source_dir(lab, zebin):
    trace = trace_of(lab, patched(lab, zebin, b"kernels.cl", b"removed.cl"))
    assert "--source-dir" in lab.zeprof("stalls", trace).stdout
    (lab.folder / "removed.cl").write_bytes(KERNELS.replace("\n", "\r\n").replace("slow", "\x1b[2J").encode())
    text = lab.zeprof("stalls", trace, "--asm", "--source-dir", ".").stdout
    assert "link = next[link]; // the \\x1b[2J load\n" in text


@pytest.mark.parametrize("kind", ["fifo", "device", "private", "link"])
def test_path_to_anything_but_a_source_file_is_not_read(lab, zebin, kind):
    name = "kernels.id" if kind == "private" else "planted.cl"
    (lab.folder / "kernels.id").write_text("SECRET\n" * 20)
    if kind == "fifo":
        os.mkfifo(lab.folder / name)
    elif kind != "private":
        (lab.folder / name).symlink_to("/dev/zero" if kind == "device" else "kernels.id")
    trace = trace_of(lab, patched(lab, zebin, b"kernels.cl", name.encode()))
    chase = kernels_of(lab, trace, "--source-dir", ".")["chase"]
    assert {(place_of(line)[0], line["source"]) for line in chase["lines"]} == {(name, None)}
    assert chase["source_files"] == []


def test_export_writes_the_binaries_of_the_selected_kernels(lab, zebin):
    lab.zeprof("export", trace_of(lab, zebin), "--kernel", "chase", "--format", "zebin", "-o", "out")
    (row,) = csv.DictReader(open(lab.folder / "out/kernels.tsv"), delimiter="\t")
    assert (row["section"], (lab.folder / "out" / row["binary"]).read_bytes()) == (".text.chase", zebin.read_bytes())


def test_trace_without_its_binaries_keeps_its_samples(lab, zebin):
    trace = trace_of(lab, zebin)
    whole = kernels_of(lab, trace)["chase"]
    shutil.rmtree(lab.folder / trace / "binaries")
    bare = kernels_of(lab, trace)["chase"]
    assert (bare["stalls"], bare["lines"]) == (whole["stalls"], []) and "no binary" in bare["notes"][0]
    assert "no binary" in lab.zeprof("export", trace, "--format", "zebin", "-o", "out", status=1).stderr


def test_simulated_samples_equal_the_ledger_in_json_and_csv(lab):
    scenario = "[kernel *]\nduration=2ms\n[kernel alpha]\nstalls=Active@0x20:30,SbidStall@0x40:70\n"
    run = lab.record([program("programs/launch-loop"), 9], Simulator(scenario), options=["--collect", "stalls"])
    (address,) = {line["address"] for line in run.ledger["kernel"]}
    base = int(str(address), 0)
    expected = Counter()
    for stream in run.ledger["stream"]:
        for where, counts in stream["samples"].items():
            expected.update({((int(where, 0) - base) % 2**32, reason): count
                             for reason, count in counts.items() if count})
    assert set(expected) == {(0x20, "Active"), (0x40, "SbidStall")}
    instructions = kernels_of(lab, run.trace)["alpha"]["instructions"]
    assert {(entry["offset"], reason): count for entry in instructions
            for reason, count in entry["stalls"].items() if count} == expected
    rows = list(csv.DictReader(io.StringIO(lab.zeprof("stalls", run.trace, "--format", "csv").stdout)))
    assert {(int(row["offset"]), reason): int(row[reason]) for row in rows for reason in REASONS
            if int(row[reason])} == expected
    assert {row["PSDepStall"] for row in rows} == {""}


def test_trace_without_samples_says_how_to_get_them(lab):
    run = lab.record([program("programs/launch-loop"), 5], options=["--collect", "timing"])
    assert "--collect" in lab.zeprof("stalls", run.trace, status=1).stderr
