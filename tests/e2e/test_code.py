"""The causes of stalls, and `zeprof code`, on what Intel's compiler makes of tests/stalls/planted.cl. No GPU
measures anything here: the samples are placed on the instructions that wait, as ocloc's disassembly shows them."""
import functools
import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from beds import DEPS, ROOT, ZEPROF, IntelDriver, NoGpu, Simulator, need, program, sanitizer
from disassembly import SHARED, SHARED_OFFSET, disassemble, first_waiter, judge_waits, message_counts, stated_waits
from intel_tools import compile_kernels, debug_elf, section_addresses, with_iga

SOURCE = ROOT / "tests/stalls/planted.cl"
DEVICES = ["pvc", "bmg", "dg2"]
GLOBAL_LOAD = r"load\.ugm\.d32\.a64"


@dataclass
class Planted:
    kind: str
    words: str  # of the cause's description
    instruction: str  # a pattern for the planted instructions in ocloc's disassembly
    which: slice = None
    reason: str = None  # The samples go on the instructions themselves, and not on those that wait for them.
    link: str = None  # the mark of the line that the chain must name


LAST = slice(-1, None)
PLANTED = {
    "gather": Planted("load", "load, gathered, 4 B a lane", GLOBAL_LOAD, LAST, link="the index"),
    "strided": Planted("load", "load, stride 256 B, 4 B a lane", GLOBAL_LOAD, LAST),
    "block": Planted("load", "block load, 256 B", r"load\.ugm\.d32x64t\.a64"),
    "banks": Planted("SLM load", "stride 128 B", r"load\.slm"),
    "counter": Planted("atomic", "atomic, consecutive", "atomic_iadd", reason="SendStall"),
    "crowded": Planted("spill reload", "spill reload", r"scratch block read|load.*\.ss\[", slice(2, 8)),
    "sine": Planted("extended math", "(sin)", r"math\.sin"),
    "divide": Planted("division", "64-bit division, emulated", r" mov .*:u[dq] r\S+:d?f|^mov .*:u[dq] r\S+:d?f"),
    "precise": Planted("division", "FP64 division, emulated", "^madm"),
    "matrix": Planted("XMX", "XMX", "^dpas"),
    "lockstep": Planted("barrier", "barrier", r"sync\.bar", reason="SyncStall"),
    "serial": Planted("arithmetic chain", "serial chain of arithmetic, across iterations", r"^mad .*:f"),
    "called": Planted("load", "stride 128 B", GLOBAL_LOAD, LAST, link="the call"),
    "first_sharer": Planted("load", "load", GLOBAL_LOAD, LAST, link="first call"),
    "second_sharer": Planted("load", "load", GLOBAL_LOAD, LAST, link="second call"),
}


def marked(mark):
    (number,) = [number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                 if mark in line.partition(" // ")[2].split(", ")]
    return "planted.cl", number


def place_of(entry):
    return os.path.basename(entry["place"]["file"]), entry["place"]["line"]


class Builds:
    """Each binary of planted.cl is compiled, disassembled and analysed once."""

    def __init__(self, lab):
        self.lab = lab

    def binary(self, device, repaired=False):
        return self.compile(device, repaired)

    @functools.cache
    def compile(self, device, repaired):
        folder = self.lab.folder / f"{device}-{repaired}"
        folder.mkdir()
        options = "-g -cl-std=CL3.0" + " -DREPAIRED" * repaired + " -DNARROW_XMX" * (device == "dg2")
        return compile_kernels(Path(shutil.copy(SOURCE, folder)), device, options)

    @functools.cache
    def disassembly(self, device):
        return disassemble(self.binary(device), device, self.lab.folder / f"{device}-dump")

    @functools.cache
    def code(self, device, repaired=False):
        kernels = self.lab.json("code", self.binary(device, repaired), *["--asm"] * (not repaired), env=with_iga())
        return {kernel["symbol"]: kernel for kernel in kernels["kernels"]}

    def placements(self, device, name):
        """The planted cause gets 240 samples, and the kernel's first 40 other waits get 2 each."""
        planted, own = PLANTED[name], self.disassembly(device)[name]
        code = self.disassembly(device)[SHARED] if "sharer" in name else own
        matches = [it for it in code.values() if re.search(planted.instruction, it.text)][planted.which or slice(None)]
        samples = Counter()
        for it in matches:
            if waiter := it if planted.reason else first_waiter(code, it):
                has_token = any(re.fullmatch(r"\$\d+", option) for option in it.options)
                samples[waiter.offset, planted.reason or ("SbidStall" if has_token else "DistStall")] += \
                    240 // len(matches)
        assert samples, name
        others = [(it.offset, "DistStall" if reason == "distance" else "SbidStall")
                  for it in own.values() for reason, _ in stated_waits(it)]
        return samples + Counter(dict.fromkeys(others[:40], 2)) + Counter({(0, "Active"): 30})

    @functools.cache
    def recording(self, device):
        command = [program("stalls/native-launches"), ",".join(PLANTED), self.binary(device)]
        how = {"bed": IntelDriver(device), "options": ["--collect", "stalls"]}
        # The stand-in counts offsets from a kernel's start, and only the driver knows where the shared code lies.
        addresses = section_addresses(debug_elf(self.lab.record(command, **how).trace, SHARED))
        placed = " ".join(
            f"{name}+{offset + (offset >= SHARED_OFFSET) * (addresses[SHARED] - addresses[name] - SHARED_OFFSET)}"
            f":{reason}={count}"
            for name in PLANTED for (offset, reason), count in self.placements(device, name).items())
        return self.lab.record(command, env={"XE_STALLS": placed, "XE_KERNEL_NS": 100000}, **how)

    @functools.cache
    def stalls(self, device):
        stalls = self.lab.json("stalls", self.recording(device).trace, "--top", len(PLANTED), env=with_iga())
        assert (stalls["unattributed"], stalls["ambiguous"]) == (0, 0)
        return {kernel["symbol"]: kernel for kernel in stalls["kernels"]}


@pytest.fixture(scope="module")
def builds(module_lab):
    return Builds(module_lab)


@pytest.mark.parametrize("device", ["pvc", "bmg"])
def test_top_cause_is_the_planted_line_and_kind(builds, device):
    kernels, ledger = builds.stalls(device), builds.recording(device).ledger["stall"]
    assert {name: (kernel["causes"][0]["kind"], place_of(kernel["causes"][0])) for name, kernel in kernels.items()} == \
        {name: (planted.kind, marked(name)) for name, planted in PLANTED.items()}
    for name, planted in PLANTED.items():
        causes = kernels[name]["causes"]
        assert planted.words in causes[0]["description"], name
        if planted.link:
            assert marked(planted.link) in map(place_of, causes[0]["chain"]), name
    # Kernels that run in one interval divide the samples of a function that both call, so only their sum is exact.
    explained, placed = Counter(), Counter()
    for name, kernel in kernels.items():
        for cause in kernel["causes"]:
            explained += Counter({(name.split("_")[-1], reason): count for reason, count in cause["stalls"].items()})
    for record in ledger:
        placed[record["name"].split("_")[-1], record["reason"]] += record["count"] * (record["reason"] != "Active")
    assert explained == +placed
    assert kernels["first_sharer"]["causes"][0]["offset"] >= SHARED_OFFSET
    assert kernels["first_sharer"]["causes"][0]["place"]["function"] == "descend"


def test_selecting_one_kernel_keeps_its_part_of_a_shared_function(builds):
    (kernel,) = builds.lab.json("stalls", builds.recording("bmg").trace, "--kernel", "first_sharer",
                                env=with_iga())["kernels"]
    assert place_of(kernel["causes"][0]) == marked("first_sharer")


def test_stalls_open_with_the_cause_and_both_lines_of_a_pointer_chase(builds):
    text = builds.lab.zeprof("stalls", builds.recording("bmg").trace, "--kernel", "gather", env=with_iga()).stdout
    first, second = [" ".join(line.split()) for line in text.partition("CAUSE")[2].splitlines()[1:3]]
    assert first.endswith(f"% load, gathered, 4 B a lane planted.cl:{marked('gather')[1]} "
                          "uint value = x[index]; // gather")
    assert second.startswith(f"pointer chase: address from the load at planted.cl:{marked('the index')[1]} uint index")


def test_findings_take_their_place_gain_and_advice_from_the_causes(builds):
    trace = builds.recording("bmg").trace
    kernels = {kernel["symbol"]: kernel for kernel in builds.lab.json("report", trace, env=with_iga())["kernels"]}
    for name, rule, advice in [("strided", "latency-bound", "neighbouring"), ("counter", "latency-bound", "atomics"),
                               ("divide", "latency-bound", "Divide by a constant"), ("crowded", "spills", "fewer"),
                               ("lockstep", "barrier-bound", "barriers"), ("matrix", "latency-bound", "tiles")]:
        (finding,) = [finding for finding in kernels[name]["findings"] if finding["rule"] == rule]
        assert place_of(finding) == marked(name) and advice in finding["advice"], name
        # The waits that were placed beside the planted one add little to its kind.
        samples = builds.placements("bmg", name)
        planted = sum(count for (offset, reason), count in samples.items() if count > 2 and reason != "Active")
        share = finding["gain_ns"] / kernels[name]["total_ns"]
        assert share == pytest.approx(planted / samples.total(), abs=0.12), name


def messages(kernel, **wanted):
    return [message for message in kernel["messages"] if wanted.items() <= message.items()]


def rules(kernel):
    return {finding["rule"]: place_of(finding) for finding in kernel["findings"]}


def in_loop(kernel, kind):
    return sum(loop["mix"][kind] for loop in kernel["loops"])


@pytest.mark.parametrize("device", DEVICES)
def test_code_shows_the_difference_between_the_twins(builds, device):
    planted, repaired = builds.code(device), builds.code(device, repaired=True)
    found = {"gather": "pointer-chase", "strided": "strided-access", "banks": "slm-conflicts", "crowded": "spills",
             "counter": "atomics-in-loop", "divide": "emulated-division"} | \
        ({"precise": "emulated-fp64"} if device == "dg2" else {})
    for name, rule in found.items():
        assert (rules(planted[name]), rules(repaired[name])) == ({rule: marked(name)}, {}), name
    assert rules(planted["called"])["calls-in-loop"] == marked("the call")
    measures = {
        "gather": lambda kernel: len(messages(kernel, pattern="gathered")),
        "strided": lambda kernel: len(messages(kernel, stride_bytes=256, bytes_per_lane=4)),
        "block": lambda kernel: len(messages(kernel, pattern="block", space="global", loop_depth=1)),
        "banks": lambda kernel: len(messages(kernel, space="SLM", stride_bytes=128)),
        "counter": lambda kernel: in_loop(kernel, "atomic"),
        "crowded": lambda kernel: sum(site["loads"] for site in kernel["spills"] if site["loop_depth"] == 1),
        "sine": lambda kernel: in_loop(kernel, "math"),
        "divide": lambda kernel: kernel["emulated_instructions"],
        "precise": lambda kernel: kernel["emulated_instructions"],
        "lockstep": lambda kernel: in_loop(kernel, "barrier"),
        "called": lambda kernel: len(kernel["functions"]),
        "first_sharer": lambda kernel: sum(function["name"] == "descend" for function in kernel["functions"]),
    }
    assert {name: (measure(planted[name]) > 0, measure(repaired[name])) for name, measure in measures.items()} == \
        dict.fromkeys(measures, (True, 0))
    assert in_loop(repaired["matrix"], "xmx") > in_loop(planted["matrix"], "xmx") > 0
    assert in_loop(repaired["serial"], "float") == 2 * in_loop(planted["serial"], "float") > 0
    assert planted["crowded"]["peak_live_registers"] > 110 and repaired["crowded"]["peak_live_registers"] < 50


def check_against_ocloc(kernels, disassembly):
    """Returns how the waits were judged."""
    verdicts = Counter()
    for kernel in kernels:
        instructions = disassembly[kernel["symbol"]] | disassembly.get(SHARED, {})
        own = [entry["offset"] for entry in kernel["code"] if entry["offset"] < SHARED_OFFSET]
        assert own == list(disassembly[kernel["symbol"]]) and sum(kernel["mix"].values()) == len(kernel["code"])
        expected = message_counts(instructions[entry["offset"]] for entry in kernel["code"])
        assert Counter(message["kind"].removeprefix("argument ") for message in kernel["messages"]) == expected
        assert [sum(site[key] for site in kernel["spills"]) for key in ("stores", "loads")] == \
            [expected["spill store"], expected["spill reload"]]
        assert 0 < kernel["peak_live_registers"] <= kernel["registers"]
        verdicts.update(verdict for _, verdict, _, _ in judge_waits(instructions, kernel["code"]))
    return verdicts


def resolved_share(verdicts):
    return (verdicts["waiter"] + verdicts["guarded"] + verdicts["earlier holder"]) / verdicts.total()


@pytest.mark.parametrize("device", DEVICES)
def test_counts_and_waits_agree_with_oclocs_disassembly(builds, device):
    assert resolved_share(check_against_ocloc(builds.code(device).values(), builds.disassembly(device))) > 0.98


def test_corpus_agrees_with_oclocs_disassembly(lab):
    if "CODE_CORPUS" not in os.environ:
        pytest.skip("CODE_CORPUS names no folder of binaries from ocloc")
    totals = Counter()
    for device in DEVICES:
        verdicts, count = Counter(), 0
        for binary in sorted(Path(os.environ["CODE_CORPUS"]).glob(f"**/*_{device}.bin")):
            kernels = lab.json("code", binary, "--asm", env=with_iga())["kernels"]
            verdicts += check_against_ocloc(kernels, disassemble(binary, device, lab.folder / "dump"))
            count += len(kernels)
            shutil.rmtree(lab.folder / "dump")
            lab.runs.clear()
        print(f"\n{device}: {count} kernels, {verdicts.total()} waits, {resolved_share(verdicts):.2%} resolved: "
              f"{dict(verdicts)}")
        totals += verdicts
        assert count >= 70
    assert resolved_share(totals) >= 0.99


def test_code_of_a_trace_is_that_of_its_binary(builds):
    kernels = builds.lab.json("code", builds.recording("pvc").trace, "--exclude", "sine", env=with_iga())["kernels"]
    keys = ["instructions", "mix", "messages", "spills", "loops", "functions", "findings", "simd", "registers"]
    assert {kernel["symbol"]: [kernel[key] for key in keys] for kernel in kernels} == \
        {name: [kernel[key] for key in keys] for name, kernel in builds.code("pvc").items() if name != "sine"}


def test_gpu_without_stall_sampling_keeps_its_binaries_by_default(builds):
    folder = builds.lab.folder
    (folder / "hungry.cl").write_text("kernel void hungry(global float16 *x) { int i = get_global_id(0);\n" + "".join(
        f"float16 v{i} = x[i + {i}];" for i in range(12)) + "barrier(CLK_GLOBAL_MEM_FENCE);" + "".join(
        f"x[i + {i + 1}] = v{i};" for i in range(12)) + "\n}\n")
    compile_kernels(folder / "hungry.cl", "mtl-h")
    run = builds.lab.record([program("stalls/native-launches"), "hungry", folder / "hungry_mtl.bin"],
                            IntelDriver("mtl"))
    assert re.search(r"spill instructions, none in a loop, and most at\s+hungry.cl:2",
                     builds.lab.zeprof("code", run.trace, env=with_iga()).stdout)
    (kernel,) = builds.lab.json("report", run.trace, env=with_iga())["kernels"]
    assert [place_of(finding) for finding in kernel["findings"] if finding["rule"] == "spills"] == [("hungry.cl", 2)]


def test_trace_without_binaries_says_how_to_keep_them(lab):
    run = lab.record([program("programs/launch-loop"), 2], options=["--collect", "timing"])
    assert "--collect" in lab.zeprof("code", run.trace, env=with_iga(), status=1).stderr


def with_bad_instructions(builds):
    data = builds.binary("bmg").read_bytes()
    headers = [data[at:at + 64] for at in range(int.from_bytes(data[40:48], "little"), len(data), 64)]
    start = int.from_bytes(headers[1][24:32], "little")
    return data[:start] + b"\xff" * 64 + data[start + 64:]


@pytest.mark.parametrize("make, words", [
    (lambda builds: b"", "is empty"),
    (lambda builds: SOURCE.read_bytes(), "neither a trace nor a GPU binary"),
    (lambda builds: builds.binary("bmg").with_suffix(".spv").read_bytes(), "is SPIR-V"),
    (lambda builds: ZEPROF.read_bytes()[:4096], "for the host"),
    (lambda builds: builds.binary("bmg").read_bytes()[:40], "cut short"),
    (lambda builds: builds.binary("bmg").read_bytes()[:20000], "cut short"),
    (lambda builds: builds.binary("bmg").read_bytes()[:-1], "cut short"),
    (lambda builds: (ROOT / "tests/fuzz/seeds/binary/package.ar").read_bytes()[:-100], "cut short"),
    (with_bad_instructions, "cannot decode"),
])
def test_bad_binary_gets_a_clear_error(lab, builds, make, words):
    (lab.folder / "bad.bin").write_bytes(make(builds))
    run = lab.zeprof("code", "bad.bin", env=with_iga(), status=1)
    assert words in run.stderr and "bad.bin" in run.stderr


def test_what_cannot_be_read_is_named(lab, builds):
    os.mkfifo(lab.folder / "pipe")
    binary = builds.binary("bmg")
    assert "not a regular file" in lab.zeprof("code", "pipe", status=1).stderr
    assert "no such file" in lab.zeprof("code", "absent.bin", status=1).stderr
    assert "ZEPROF_IGA is set" in lab.zeprof("code", binary, env={"ZEPROF_IGA": "absent.so"}, status=1).stderr
    assert "no kernel matches" in lab.zeprof("code", binary, "--kernel", "absent", env=with_iga(), status=1).stderr
    assert "only --kernel" in lab.zeprof("code", binary, "--from", "1s", status=2).stderr


def test_binary_for_several_gpus_without_debug_info_shows_each(lab):
    (lab.folder / "plain.cl").write_text(
        "kernel void plain(global int *x, global long *y) {\n"
        "    size_t i = get_global_id(0); x[i * 16] = y[i] / y[i + 64]; }\n")
    compile_kernels(lab.folder / "plain.cl", "mtl-h,lnl-m,ptl-h,cri", "-cl-std=CL2.0")
    (binary,) = [path for path in lab.folder.glob("plain*") if path.read_bytes().startswith(b"!<arch>")]
    kernels = lab.json("code", binary, env=with_iga())["kernels"]
    assert [kernel["architecture"] for kernel in kernels] == ["Xe-LPG", "Xe2", "Xe3", "Xe3p"]
    assert all(messages(kernel, kind="store", stride_bytes=64, place=None) for kernel in kernels)
    assert all("64-bit division" in finding["evidence"] for kernel in kernels for finding in kernel["findings"][-1:])
    assert "Build with -g" in lab.zeprof("code", binary, env=with_iga()).stdout


def test_tutorial_finds_the_atomic_although_its_call_has_no_code_in_the_debug_info(lab):
    if not os.environ.get("LONG_TESTS") or sanitizer():
        pytest.skip("it compiles a SYCL program, which only LONG_TESTS does, and never under a sanitizer")
    folder, sycl = ROOT / "tools/examples/tutorial", need(DEPS / "sycl", "the DPC++ compiler")
    env = {"LD_LIBRARY_PATH": sycl / "lib", "SIMGPU_OCLOC": ROOT / "tools/simgpu/unpacked-ocloc"}
    lab.run([sycl / "bin/icpx", "-fsycl", "-O2", "-g", folder / "particles.cpp", "-o", "particles"], NoGpu(), env=env)
    run = lab.record(["./particles"], Simulator(folder / "particles.scenario"), env=env)
    cause = lab.json("stalls", run.trace, "--kernel", "Tally", env=with_iga())["kernels"][0]["causes"][0]
    name, line = place_of(cause)
    assert (cause["kind"], (folder / name).read_text().splitlines()[line - 1].strip()) == \
        ("atomic", "Counter(*total) += found;")
    assert re.search(rf"{cause['description']} +{name}:{line} ", (ROOT / "docs/tutorial.md").read_text())
