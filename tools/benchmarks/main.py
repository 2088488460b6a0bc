"""Runs zeprof's benchmarks. No GPU takes part: they measure what the host pays."""
import argparse
import importlib
import sys
import tempfile
from pathlib import Path
from typing import Callable

from harness import Bench, Failed, Skipped


def find_benchmarks() -> dict[str, Callable[[Bench], None]]:
    modules = [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*.py"))]
    return {name.removeprefix("bench_").replace("_", "-"): function
            for module in modules for name, function in vars(module).items() if name.startswith("bench_")}


def main() -> int:
    benchmarks = find_benchmarks()
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all of: " + ", ".join(benchmarks))
    parser.add_argument("--peer", type=Path, metavar="UNITRACE", help="also measure this unitrace")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each command (default 5)")
    parser.add_argument("--quick", action="store_true", help="a tenth of the work")
    options = parser.parse_args()
    for name in set(options.names) - set(benchmarks):
        parser.error(f"no benchmark is called {name}")

    print("No GPU takes part in these figures. CPU is that of all threads and processes, as a median.")
    failures = misses = 0
    for name in options.names or benchmarks:
        print(f"\n{name}: {benchmarks[name].__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="zeprof-bench-") as scratch:
            bench = Bench(Path(scratch), options.peer and options.peer.resolve(), options.repeats, options.quick)
            try:
                benchmarks[name](bench)
            except Skipped as reason:
                print(f"  skipped: {reason}")
            except Failed as reason:
                print(f"  FAILED: {reason}")
                failures += 1
            if bench.peer_crashes:
                print(f"  {bench.peer_crashes} runs of the peer crashed, and were repeated")
            misses += bench.misses
    print(f"\n{misses} targets missed, {failures} benchmarks failed to run")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
