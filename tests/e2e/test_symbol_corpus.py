"""The labels of real programs' kernels. ../shared/data/symbols has a file of symbols or names for each program."""
import re
import subprocess

from beds import program, shared_data


def test_real_symbols_are_demangled_and_get_labels_that_select_them(lab):
    total = 0
    for path in sorted(shared_data("symbols").glob("*.txt")):
        symbols = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
        run = lab.record([program("exports/placed-launches"), *(f"here:{symbol}" for symbol in symbols)],
                         options=["--collect", "timing"])
        names = subprocess.run(["c++filt", "--no-recurse-limit", "--no-verbose", *symbols], check=True,
                               capture_output=True, text=True).stdout.splitlines()
        kernels = [run.kernels[symbol] for symbol in symbols]
        assert [kernel["name"] for kernel in kernels] == [name.removeprefix("typeinfo name for ") for name in names]
        assert [kernel["name"] for kernel in kernels if kernel["name"].startswith("_Z")] == []
        labels = [kernel["label"] for kernel in kernels]
        assert len(set(labels)) == len(symbols), path.name
        assert [label for label in labels if re.search(r" \(\d+\)$", label) or len(label) > 100] == []
        chosen = lab.json("report", run.trace, *(f"--kernel={label}" for label in labels[::2]))["kernels"]
        assert {kernel["label"] for kernel in chosen} >= set(labels[::2]), path.name
        total += len(symbols)
    assert total >= 200
