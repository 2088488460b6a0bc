"""Copies the libraries that an installed zeprof needs from a conda environment into its tree, with their licences.

usage: bundle.py ENVIRONMENT PREFIX
"""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

# Not in lib/ itself, which zeprof sometimes adds to the program's LD_LIBRARY_PATH.
BUNDLED = Path("lib/zeprof/bundled")
LICENCES = Path("share/doc/zeprof/licenses")
FROM_THE_SITE = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libresolv.so.2",
                 "ld-linux-x86-64.so.2", "libze_loader.so.1"}
# The zeprof command loads the site's GPU driver, which must get the C++ runtime that it was built for.
NEVER_BUNDLED = {"libstdc++.so.6", "libgcc_s.so.1"}

NOTICE = """\
# Software in this archive

zeprof itself is under the MIT licence, in ../LICENSE. The folders here hold the licences of the rest.

The headers of Level Zero, uthash and xxHash, and the code of libcsv, nanopb and uPlot are compiled into zeprof.
So is libiberty's C++ demangler, under the GPL with an exception for linking.
zeprof's source archive holds their sources, so you can build it again with another version of any of them.

The libraries below are in {folder}/, as conda-forge built them, and you may replace them. The recipe in each
one's folder gives the address and the checksum of its source, and any patches.

| Package | Version | Licence | Files |
|---|---|---|---|
"""


def patchelf(environment: Path, *arguments: str | Path) -> list[str]:
    return subprocess.run([environment / "bin/patchelf", *arguments], check=True, stdout=subprocess.PIPE,
                          text=True).stdout.split()


def is_elf(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"\x7fELF")


def packages_by_file(environment: Path) -> dict[str, dict[str, Any]]:
    packages = [json.loads(path.read_text()) for path in (environment / "conda-meta").glob("*.json")]
    return {file: package for package in packages for file in package["files"]}


def copy_libraries(environment: Path, prefix: Path, wanted: set[str]) -> dict[str, dict[str, Any]]:
    """Returns the package of each library that it copied, for `wanted` and all that those need."""
    owners = packages_by_file(environment)
    copied: dict[str, dict[str, Any]] = {}
    (prefix / BUNDLED).mkdir()
    while missing := wanted - FROM_THE_SITE - set(copied):
        name = min(missing)
        if name in NEVER_BUNDLED or f"lib/{name}" not in owners:
            sys.exit(f"bundle: {name} is needed, and cannot be bundled")
        file = (environment / "lib" / name).resolve().relative_to(environment.resolve())
        copied[name] = owners[str(file)]
        # The environment's own copy has this machine's paths written into it.
        shutil.copy(Path(copied[name]["extracted_package_dir"]) / file, prefix / BUNDLED / name)
        wanted |= set(patchelf(environment, "--print-needed", prefix / BUNDLED / name))
    return copied


def copy_licences(prefix: Path, libraries: dict[str, dict[str, Any]]) -> None:
    notice = NOTICE.format(folder=BUNDLED)
    for name, package in sorted({package["name"]: package for package in libraries.values()}.items()):
        info = Path(package["extracted_package_dir"]) / "info"
        shutil.copytree(info / "recipe", prefix / LICENCES / name / "recipe")
        # SQLite is in the public domain, and has a blessing in place of a licence.
        if package["license"] != "blessing":
            shutil.copytree(info / "licenses", prefix / LICENCES / name, dirs_exist_ok=True)
        files = ", ".join(sorted(file for file in libraries if libraries[file]["name"] == name))
        notice += f"| {name} | {package['version']} | {package['license']} | {files} |\n"
    (prefix / LICENCES / "README.md").write_text(notice)


def main(environment: Path, prefix: Path) -> None:
    wanted: set[str] = set()
    for binary in filter(is_elf, sorted(prefix.rglob("*"))):
        needs = set(patchelf(environment, "--print-needed", binary)) - FROM_THE_SITE
        if needs and binary.name == "libzeprof.so":
            sys.exit(f"bundle: libzeprof.so would bring {', '.join(needs)} into the program")
        patchelf(environment, "--remove-rpath", binary)
        if needs:
            # Unlike DT_RUNPATH, DT_RPATH wins over whatever the site's modules put in LD_LIBRARY_PATH.
            folder = os.path.relpath(prefix / BUNDLED, binary.parent)
            patchelf(environment, "--force-rpath", "--set-rpath", f"$ORIGIN/{folder}", binary)
        wanted |= needs
    copy_licences(prefix, copy_libraries(environment, prefix, wanted))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
