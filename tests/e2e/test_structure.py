"""The project's shape: which folder may use which, what the library links and exports, what the docs cover."""
import re
import subprocess

import pytest

from beds import LIBZEPROF, ROOT, sanitizer

FORMAT = ["tracer/format"]
LOWEST = ["tracer/writer", "tracer/base", *FORMAT]
ZE = ["tracer/ze", *LOWEST]
# The stages of the analysis, lowest first. Each may use those before it, and none after it.
STAGES = [f"report/{stage}" for stage in ("common", "read", "model", "reduce", "scan", "diagnosis", "assemble")]
MODEL = ["report/model", "report/read", "report/common", *FORMAT]
MAY_USE = {
    "preload": ["tracer/session/run.h", "tracer/session/clues.h", "tracer/metrics/stream_guard.h"],
    "tracer/session": ["tracer"],
    "tracer/launches": ["tracer/kernels", *ZE],
    "tracer/metrics": ["tracer/kernels", "tracer/launches/hooks.h", *ZE],
    "tracer/host": ZE,
    "tracer/telemetry": ZE,
    "tracer/kernels": ZE,
    "tracer/ze": LOWEST,
    "tracer/writer": ["tracer/base", *FORMAT],
    "tracer/base": [],
    "tracer/format": [],
    **{stage: [*STAGES[:index], *FORMAT] for index, stage in enumerate(STAGES)},
    # These two use less than their position allows. The model takes only names from the reader.
    "report/model": ["report/read/traces.h", *FORMAT],
    "report/diagnosis": ["report/reduce/validity.h", "report/code", *MODEL],
    "report/import": ["report/common", *FORMAT],
    "report/code": MODEL,
    "report/diff": ["report/code", *MODEL],
    "report/views": ["report/assemble", "report/diagnosis", "report/code", "report/diff", *MODEL],
    "tools/simgpu": [],
    "tools/examples": [],
}
# The tracer's other variables, which the child of a fork keeps.
ALSO_INHERITED = {"kernels": ["left_out"], "launches": ["launch_settings"], "writer": ["trace_log_on"],
                  "ze": ["ze", "wrapped"]}


def includes(folder):
    files = sorted((ROOT / folder).rglob("*.[ch]"))
    assert files
    return [(file.relative_to(ROOT), header) for file in files
            for header in re.findall(r'^#include ["<](.*)[">]', file.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("folder", MAY_USE)
def test_dependencies_go_one_way(folder):
    allowed = tuple(name if name.endswith(".h") else f"{name}/" for name in [folder, *MAY_USE[folder]])
    ours = ("preload/", "tracer/", "report/", "tools/", "tests/", "../")
    assert [(file, header) for file, header in includes(folder)
            if header.startswith(ours) and not header.startswith(allowed)] == []


def test_every_folder_has_a_layer():
    folders = {str(file.parent.relative_to(ROOT))
               for top in ("report", "tracer") for file in ROOT.glob(f"{top}/*/*.[ch]")}
    assert folders - set(MAY_USE) == set()


@pytest.mark.parametrize("folder", ["report", "tracer/format", "tracer/writer", "tracer/base"])
def test_reading_a_trace_needs_no_level_zero(folder):
    assert [(file, header) for file, header in includes(folder) if "level_zero" in header] == []


@pytest.mark.parametrize("folder", [folder for folder in MAY_USE if folder.startswith("tracer/")])
def test_a_tracer_folder_keeps_its_variables_where_a_fork_finds_them(folder):
    """A variable outside these structs would pass into the child of a fork without anybody deciding that it may."""
    name = folder.removeprefix("tracer/")
    allowed = {f"{name}_state", f"{name}_inherited", *ALSO_INHERITED.get(name, [])}
    source = "".join(file.read_text() for file in sorted((ROOT / folder).glob("*.c")))
    source = re.sub(r"/\*.*?\*/|^#(?:\\\n|[^\n])*", "", source, flags=re.DOTALL | re.MULTILINE)
    source = re.sub(r"^(static [^(\n]*)\{\n.*?^\}", r"\1", source, flags=re.DOTALL | re.MULTILINE)
    declarations = re.findall(r"^(?!typedef|extern|struct \w+;)\w[^(\n;={]*? +\**\w+(?:\[.*\])? *[=;,]", source,
                              re.MULTILINE)
    variables = {re.search(r"(\w+)(?:\[.*\])? *[=;,]$", text)[1] for text in declarations
                 if not re.match(r"(static )?const (?!.*\*\w)|.*\*const|.*_Thread_local", text)}
    assert variables - allowed == set()
    if name != "format":
        assert f"{name}_state" in variables
        assert source.count(f"state_clear(&{name}_state, sizeof {name}_state)") == 1
        starts_child = source if name == "base" else (ROOT / "tracer/session/run_start.c").read_text()
        assert re.search(rf"^ +(pthread_atfork.*)?{name}_after_fork\b", starts_child, re.MULTILINE)


def test_the_library_links_only_libc():
    if sanitizer():
        pytest.skip("a sanitizer brings its own libraries")
    dynamic = subprocess.run(["readelf", "-d", LIBZEPROF], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "ld-linux-x86-64.so.2"}


def test_the_format_page_lists_every_record_with_its_tag_and_its_fields_in_order():
    header = (ROOT / "tracer/format/format.h").read_text().replace("\\\n", " ")
    page = (ROOT / "docs/trace-format.md").read_text()
    records = re.findall(r"X\((\w+), (\d+)\)", header)
    assert len(records) > 30
    for name, tag in records:
        fields = re.findall(r"\b[UODRTB]\((\w+)\)", re.search(rf"#define TRACE_FIELDS_{name}\(.*", header)[0])
        assert re.search(rf"^\| {tag} \| `{name}` \|.*" + ".*".join(f"`{field}`" for field in fields), page,
                         re.MULTILINE), name
