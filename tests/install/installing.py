"""Runs the commands of somebody who installs zeprof, and checks the profile that they then make."""
import json
import os
import subprocess

from beds import clean_environment

NOBODY = 65534
PROFILE_THE_EXAMPLE = """
    zeprof sim --ledger ledger -- "$prefix/bin/zeprof" -- "$prefix/bin/zeprof-example" 3
    zeprof report --format json -o report.json; zeprof report --format html -o report.html
    for format in sqlite perfetto csv; do zeprof export --format $format -o export.$format; done
    zeprof merge zeprof-example.1.zeprof -o merged; zeprof report merged --format json -o merged.json
"""


def sh(command, cwd, as_user=False, **variables):
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if as_user and os.geteuid() == 0 else {}
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(cwd)} if as_user else clean_environment()
    done = subprocess.run(["bash", "-ec", command], cwd=cwd, capture_output=True, text=True, **user,
                          env=environment | {name: str(value) for name, value in variables.items()})
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def assert_the_profile_matches_the_ledger(home):
    """`home` is where PROFILE_THE_EXAMPLE ran."""
    totals = json.loads((home / "ledger").read_text().splitlines()[-1])["kernels"]
    kernels = json.loads((home / "report.json").read_text())["kernels"]
    launches = {name: total["launches"] for name, total in totals.items()}
    assert {kernel["symbol"]: kernel["launches"] for kernel in kernels} == launches
    assert {kernel["symbol"]: kernel["launches"]
            for kernel in json.loads((home / "merged.json").read_text())["kernels"]} == launches
    assert len(kernels) == 5 and any("XVE_ACTIVE" in kernel["metrics"] for kernel in kernels)
    for name in ["report.html", "export.sqlite", "export.perfetto", "export.csv"]:
        assert b"mandelbrot" in (home / name).read_bytes(), name
    assert (home / "report.json").stat().st_uid != 0


def unpack_source(dist, folder):
    folder.mkdir()
    archive, = (path for path in dist.glob("*.tar.gz") if "linux" not in path.name)
    sh('tar -xf "$archive" --strip-components=1', folder, archive=archive)
    return folder
