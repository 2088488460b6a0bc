"""A user can tell which of their kernels a row is, and can select it by what the report prints."""
import csv
import io
import json
import os
import re
import sqlite3
import subprocess

import pytest

from beds import ROOT, SYCL_ADAPTERS, IntelDriver, Simulator, program, sycl_program
from intel_tools import compile_kernels, output_of, with_iga
from viewers import page_data, write_page

TIMING = ["--collect", "timing"]
LAUNCHER = ROOT / "tests/exports/placed_launches.c"
TEST_KERNELS = ROOT / "tests/programs/test_kernels.cl"
# These are main()::{lambda(int)#1} and #2, a::Copy<float, int> and a::Copy<int, float>.
FIRST, SECOND, TO_INT, TO_FLOAT = "_ZTSZ4mainEUliE_", "_ZTSZ4mainEUliE0_", "_ZTSN1a4CopyIfiEE", "_ZTSN1a4CopyIifEE"
MIXED = [f"here:{FIRST}", f"there:{SECOND}", f"here:{TO_INT}", f"here:{TO_FLOAT}"]
KERNELS = """\
kernel void grow(global float *values) {
    float value = values[get_global_id(0)];
    for (int i = 0; i < 100; i++)
        value = value * 1.5f + values[i];
    values[get_global_id(0)] = value;
}
"""


def line_of(path, text):
    (number,) = [number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def record(lab, *steps, options=TIMING, bed=None, **how):
    return lab.record([program("exports/placed-launches"), *steps], bed, options, **how)


def selected(lab, trace, *options):
    return {kernel["symbol"] for kernel in lab.json("report", trace, *options)["kernels"]}


def table_of(lab, *arguments):
    """The headings and the rows of the text report's main table."""
    text = lab.zeprof("report", *arguments).stdout
    return [re.split(r"\s{2,}", line) for line in re.search(r"^ID .*?\n\n", text, re.M | re.S)[0].strip().split("\n")]


def test_a_kernel_is_placed_at_its_body_in_every_view(lab):
    run = lab.record([program("programs/launch-loop"), 10], options=TIMING)
    line = line_of(TEST_KERNELS, "void alpha(")
    place, short = {"file": str(TEST_KERNELS), "line": line, "function": "alpha"}, f"test_kernels.cl:{line}"
    assert (run.kernels["alpha"]["place"], run.kernels["alpha"]["place_is"]) == (place, "body")
    assert run.kernels["beta"]["place"]["line"] == line_of(TEST_KERNELS, "void beta(")
    assert [row[1:3] for row in table_of(lab, run.trace)[:2]] == [["KERNEL", "WHERE"], ["alpha", short]]
    assert re.search(rf"Written at +{re.escape(str(TEST_KERNELS))}:{line}, in\s+alpha",
                     lab.zeprof("report", run.trace, "--kernel", short).stdout)
    rows = list(csv.DictReader(io.StringIO(lab.zeprof("report", run.trace, "--format", "csv").stdout)))
    assert {key: rows[0][key] for key in place} == place | {"line": str(line)}
    assert {(row["file"], row["line"]) for row in run.commands if row["label"] == "alpha"} == \
        {(place["file"], str(line))}

    lab.zeprof("export", run.trace, "--format", "sqlite", "-o", "run.db")
    assert sqlite3.connect(lab.folder / "run.db").execute(
        "SELECT file, line, function FROM kernels WHERE label = 'alpha'").fetchall() == [tuple(place.values())]
    events = json.loads(lab.zeprof("export", run.trace, "--format", "chrome").stdout)["traceEvents"]
    assert {event["args"]["place"] for event in events if event.get("name") == "alpha" and event["ph"] == "X"} == \
        {short}
    lab.zeprof("export", run.trace, "--format", "perfetto", "-o", "run.pftrace")
    assert short.encode() in (lab.folder / "run.pftrace").read_bytes()

    lab.zeprof("merge", run.trace, "-o", "summary")
    assert [kernel["place"] for kernel in lab.json("report", "summary", "--kernel", short)["kernels"]] == [place]


@pytest.mark.parametrize("bed", [Simulator(), IntelDriver("bmg")], ids=["simulator", "intel"])
def test_a_sycl_kernel_is_placed_at_its_lambda(lab, bed):
    source = ROOT / "tests/programs/sycl_features.cpp"
    line = line_of(source, "value[0] *= 2")
    run = lab.record([sycl_program("programs/sycl-features"), "eventless"], bed,
                     [*TIMING, "--kernel", f"sycl_features.cpp:{line}"], env=SYCL_ADAPTERS["v2"])
    assert [(kernel["place"], kernel["launches"]) for kernel in run.report["kernels"]] == \
        [({"file": str(source), "line": line, "function": "twice"}, 10)]


def test_a_kernel_without_debug_information_is_placed_at_its_first_launch(lab):
    run = record(lab, *MIXED, f"there:{FIRST}")
    here, there = line_of(LAUNCHER, "/* here */"), line_of(LAUNCHER, "/* there */")
    assert run.kernels[FIRST]["place"] == {"file": str(LAUNCHER), "line": here, "function": "launch_here"}
    assert (run.kernels[SECOND]["place"]["line"], run.kernels[SECOND]["place_is"]) == (there, "launch")
    assert selected(lab, run.trace, "--kernel", f"placed_launches.c:{there}") == {SECOND}
    assert selected(lab, run.trace, "--exclude", f"exports/placed_launches.c:{here}") == {SECOND}

    # Each printed label selects its kernel alone, though the words of one are all in the other's name.
    labels = {symbol: kernel["label"] for symbol, kernel in run.kernels.items()}
    assert labels == {FIRST: "main{#1}", SECOND: "main{#2}", TO_INT: "Copy<float>", TO_FLOAT: "Copy<int>"}
    for symbol, label in labels.items():
        assert selected(lab, run.trace, "--kernel", label) == {symbol}
    assert selected(lab, run.trace, "--exclude", "main{#2}", "--exclude", "Copy<int>") == {FIRST, TO_INT}
    for grouping in "variant", "shape", "range", "stack", "device", "process", "rank":
        (row,) = lab.json("report", run.trace, "--kernel", "main{#1}", "--by", grouping)["rows"]
        assert row["launches"] == 2
    exported = lab.zeprof("export", run.trace, "--format", "csv", "--kernel", "main{#2}").stdout
    assert [row["symbol"] for row in csv.DictReader(io.StringIO(exported))] == [SECOND]


def test_a_label_selects_while_recording(lab):
    assert record(lab, *MIXED, options=[*TIMING, "--kernel", "main{#2}"]).counts == {SECOND: 1}
    assert set(record(lab, *MIXED, options=[*TIMING, "--exclude", "main{#2}"]).counts) == {FIRST, TO_INT, TO_FLOAT}


def test_a_place_that_the_recorder_cannot_know_loses_no_kernel(lab):
    run = record(lab, *MIXED, options=[*TIMING, "--kernel", "placed_launches.c:1"])
    assert len(run.counts) == len(MIXED)
    assert run.stderr.count("cannot be applied to kernels without debug information") == 1


def test_by_variant_shows_how_each_was_built(lab):
    bed = Simulator("[kernel wide]\nsimd=16\nregisters=256\nspill_bytes=2304\nslm_bytes=512\n")
    run = record(lab, "here:wide", bed=bed)
    shown = dict(zip(*table_of(lab, run.trace, "--by", "variant")))
    assert [shown[key] for key in ("SIMD", "REGISTERS", "SLM BYTES", "SPILL BYTES")] == ["16", "256", "512", "2,304"]
    (row,) = csv.DictReader(io.StringIO(lab.zeprof("report", run.trace, "--by", "variant", "--format", "csv").stdout))
    assert [row[key] for key in ("simd", "registers", "slm_bytes", "spill_bytes")] == ["16", "256", "512", "2304"]


def test_kokkos_gives_its_labels_and_regions_and_gains_no_fence(lab):
    run = record(lab, "kokkos", "region:step",
                 "label:predict", "here:shared", "end", "label:correct", "here:shared", "here:shared", "end",
                 "label:norm", "label:Kokkos::View::initialization [scratch]", "here:zero", "end", "here:sum", "end",
                 "pop", "label:Z4mainEUliE_", f"here:{FIRST}", "end", "here:plain")
    assert run.stdout == "tool libzeprof.so\nfences 0\n"
    assert {symbol: kernel["label"] for symbol, kernel in run.kernels.items()} == {
        "shared": "correct|predict", "zero": "Kokkos::View::initialization [scratch]", "sum": "norm",
        FIRST: "main{#1}", "plain": "plain"}
    assert [(row["range"], row["label"]) for row in run.commands[:2]] == [("step", "predict"), ("step", "correct")]
    assert selected(lab, run.trace, "--range", "step") == {"shared", "zero", "sum"}
    lab.zeprof("merge", run.trace, "-o", "summary")
    for trace in run.trace, "summary":
        rows = lab.json("report", trace, "--by", "shape", "--kernel", "^predict$")["rows"]
        assert {row["kokkos_label"]: row["launches"] for row in rows} == {"predict": 1, "correct": 2}
    assert selected(lab, run.trace, "--kernel", "Kokkos::View::initialization [scratch]") == {"zero"}
    assert record(lab, "kokkos", "label:norm", "here:sum", "end", "here:plain",
                  options=[*TIMING, "--kernel", "norm"]).counts == {"sum": 1}


def test_labels_that_never_repeat_are_bounded_and_lose_no_launch(lab):
    steps = [step for number in range(100) for step in (f"label:sweep {number}", "here:kernel", "end")]
    (kernel,) = record(lab, "kokkos", *steps).report["kernels"]
    assert (kernel["label"], kernel["launches"]) == ("sweep", 100)
    assert len(kernel["variants"][0]["shapes"]) == 33


@pytest.mark.parametrize("variable", ["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"])
def test_another_kokkos_tool_is_left_alone(lab, variable):
    """The user may choose it before zeprof starts, in a job script, or in the program."""
    launcher = program("exports/placed-launches")
    runs = [record(lab, "kokkos", env={variable: "other.so"}),
            lab.record(["sh", "-c", f'{variable}="${{{variable}:+${variable};}}other.so" exec "$0" kokkos', launcher],
                       options=TIMING),
            record(lab, f"set:{variable}=other.so", "kokkos")]
    assert [run.stdout for run in runs] == ["tool other.so\nfences 0\n"] * 3


@pytest.mark.parametrize("name, steps, is_stripped", [
    pytest.param("placed-launches", ["callbacks"], False, id="its own callbacks"),
    pytest.param("placed-launches", ["callbacks"], True, id="callbacks that cannot be seen"),
    pytest.param("placed-launches-without-libdl", [], False, id="a build that warns of tools"),
])
def test_kokkos_gets_no_tool_where_one_would_change_the_program(lab, name, steps, is_stripped):
    launcher = program(f"exports/{name}")
    if is_stripped:
        subprocess.run(["strip", "-o", lab.folder / name, launcher], check=True)
        launcher = lab.folder / name
    run = lab.record([launcher, *steps, "kokkos", "here:plain"], options=TIMING)
    assert (run.stdout, run.counts) == ("tool \nfences 0\n", {"plain": 1})
    assert "ignored" not in run.stderr


CALLERS = """\
#include "Kokkos_Parallel.hpp"
template <typename T> struct vector { T *at; };
namespace solver {
void (*launch)(const char *);
template <int N> [[gnu::noinline]] void apply_the_boundary_conditions() {
    if constexpr (N) apply_the_boundary_conditions<N - 1>();
    else Kokkos::parallel_for(launch, "deep");
    asm volatile("");
}
template <typename T> [[gnu::noinline]] vector<T> run_all() {
    Kokkos::parallel_for(launch, "shallow");
    return {};
}
[[gnu::noinline]] void predict() { apply_the_boundary_conditions<5>(); asm volatile("#1"); }
[[gnu::noinline]] void correct() { apply_the_boundary_conditions<5>(); asm volatile("#2"); }
}
extern "C" void run(void (*launch)(const char *)) {
    solver::launch = launch;
    solver::run_all<float>();
    solver::predict();
    solver::correct();
    asm volatile("");
}
"""
FRAMEWORK = "\n" * 100 + """\
namespace Kokkos {
[[gnu::always_inline]] inline void parallel_for(void (*launch)(const char *), const char *name) {
    launch(name);
    asm volatile("");
}
}
"""


@pytest.mark.parametrize("compiler", ["clang++", "g++"])
def test_by_stack_shows_the_users_functions_and_tells_callers_apart(lab, compiler):
    (lab.folder / "Kokkos_Parallel.hpp").write_text(FRAMEWORK)
    source = lab.folder / "callers.cpp"
    source.write_text(CALLERS)
    output_of(compiler, "-std=c++17", "-g", "-O2", "-shared", "-fPIC", source, "-o", lab.folder / "callers.so")
    run = record(lab, f"call:{lab.folder}/callers.so", options=["--collect", "timing,stacks"])
    stacks = [row[1] for row in table_of(lab, run.trace, "--by", "stack")[1:]]
    (shallow,) = [stack for stack in stacks if stack.endswith("shallow")]
    assert f"run_all<float>:{line_of(source, 'shallow')} > launch_here" in shallow
    for caller in "predict", "correct":
        assert sum(f"run:{line_of(source, f'solver::{caller}')} > " in stack for stack in stacks) == 1
    assert not any("vector" in stack or ":103" in stack for stack in stacks)
    frames = [frame for row in lab.json("report", run.trace, "--by", "stack")["rows"] for frame in row["frames"]]
    assert {frame["function"].split("(")[0] for frame in frames if (frame["file"] or "").endswith(".hpp")} == \
        {"Kokkos::parallel_for"}


def quotes(lab, trace, binary, *options):
    """What `stalls`, `code` and the page print of a trace, and `code` of a binary."""
    texts = [lab.zeprof(*command, *options, env=with_iga()).stdout
             for command in (["stalls", trace], ["code", trace, "--asm"], ["code", binary, "--asm"])]
    page = write_page(lab, trace, *options, env=with_iga())
    return [" ".join(text.split()) for text in texts] + [json.dumps(page_data(page, "listings"))]


def test_an_edited_source_is_never_quoted(lab):
    source = lab.folder / "grow.cl"
    source.write_text(KERNELS)
    binary = compile_kernels(source)
    run = lab.record([program("stalls/native-launches"), "grow", binary], Simulator("[kernel *]\nduration=20ms\n"),
                     ["--collect", "timing,stalls"])
    assert all("value * 1.5f" in text for text in quotes(lab, run.trace, binary))
    place = {"file": str(source), "line": 1, "function": "grow"}
    for command in ["stalls", run.trace], ["code", run.trace], ["code", binary]:
        assert [kernel["place"] for kernel in lab.json(*command, "--kernel", "grow.cl:1", env=with_iga())["kernels"]] \
            == [place]

    # The edit keeps the file's size.
    source.write_text(KERNELS.replace("1.5f", "2.5f"))
    for text in quotes(lab, run.trace, binary):
        assert "2.5f" not in text and f"No text from {source}: it " in text

    lab.zeprof("merge", run.trace, "-o", "summary")
    os.utime(source, (0, 0))
    assert "has been edited" in " ".join(lab.zeprof("stalls", "summary").stdout.split())

    (lab.folder / "old").mkdir()
    (lab.folder / "old/grow.cl").write_text(KERNELS)
    assert all("value * 1.5f" in text for text in quotes(lab, run.trace, binary, "--source-dir", "old"))


def test_a_sycl_source_that_is_newer_than_its_program_is_not_quoted(lab):
    """Intel's compiler records no checksum, so the recorder hashes the file, and compares its age."""
    source, spirv = lab.folder / "grow.cl", lab.folder / "grow.spv"
    source.write_text(KERNELS.replace("grow", "_ZTS4Grow"))
    output_of("clang-14", "-c", "-emit-llvm", "-target", "spir64", "-gdwarf-4", "-O2", "-Xclang",
              "-disable-llvm-passes", source, "-o", lab.folder / "grow.bc")
    output_of("llvm-spirv-14", "--spirv-max-version=1.2", lab.folder / "grow.bc", "-o", spirv)
    subprocess.run([ROOT / "tools/simgpu/unpacked-ocloc", "compile", "-q", "-spirv_input", "-file", spirv.name,
                    "-device", "pvc", "-options", "-g"], cwd=lab.folder, check=True, capture_output=True)

    def stalls(trace):
        return " ".join(lab.zeprof("stalls", trace).stdout.split())

    def record_grow():
        return lab.record([program("stalls/native-launches"), "_ZTS4Grow", lab.folder / "grow_pvc.bin"],
                          Simulator("[kernel *]\nduration=20ms\n"), ["--collect", "timing,stalls"]).trace

    text = stalls(record_grow())
    assert "1.5f" not in text and "was changed after the program was built" in text
    os.utime(source, (0, 0))
    trace = record_grow()
    source.touch()
    assert "value * 1.5f" in stalls(trace)
    source.write_text("\n" + source.read_text())
    assert "1.5f" not in stalls(trace) and "has been edited" in stalls(trace)
