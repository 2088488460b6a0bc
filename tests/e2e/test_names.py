"""Each name means one thing in the whole product, and is spelled in one place."""
import re
from collections import defaultdict

from beds import ROOT

PRODUCT = ["report", "tracer", "preload", "tools/zeprof"]
METRIC_NAMES = "tracer/format/metric_names.c"
# Every generation has these, so they may stand wherever they are used.
SHARED_METRIC_NAMES = {"GpuCoreClocks", "AvgGpuCoreFrequencyMHz"}


def sources():
    """The code of each file of the product, without its comments."""
    files = [file for folder in PRODUCT for file in sorted((ROOT / folder).rglob("*.[ch]"))]
    string_or_comment = re.compile(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/', re.DOTALL)
    return {str(file.relative_to(ROOT)): string_or_comment.sub(r"\1", file.read_text()) for file in files}


def test_no_tag_is_defined_twice():
    files_by_tag = defaultdict(list)
    for file, code in sources().items():
        for tag in re.findall(r"\b(?:struct|union|enum)\s+(?:__attribute__\(\(.*?\)\)\s+)?(\w+)\s*\{", code):
            files_by_tag[tag].append(file)
    assert len(files_by_tag) > 300
    assert {tag: files for tag, files in files_by_tag.items() if len(files) > 1} == {}


def test_only_one_file_spells_the_metric_names_of_a_generation():
    code = sources()
    names = set(re.findall(r'"(\w+)"', code.pop(METRIC_NAMES))) - SHARED_METRIC_NAMES
    assert {"XVE_ACTIVE", "XveActive", "EuActive"} < names
    assert [(file, name) for file, text in code.items() for name in re.findall(r'"(\w+)"', text)
            if name in names or name.startswith(("XVE_", "GPU_MEMORY_"))] == []
