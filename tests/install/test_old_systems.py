"""The portable archive, and a build from the source archive with the oldest tools, on glibc 2.28 itself."""
import functools
import os
import re
import shutil

import pytest

from beds import DEPS, ROOT, need
from installing import NOBODY, PROFILE_THE_EXAMPLE, assert_the_profile_matches_the_ledger, sh, unpack_source

OLDEST = DEPS / "oldest"
GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
UNSHARE = "unshare" if os.geteuid() == 0 else "unshare --map-current-user --keep-caps"

# Defines `inside`, which runs a command in the folder $root as a user who is not root, in /home/user.
INSIDE = f"""
    inside() {{
        {UNSHARE} --mount --net sh -ec '
            for folder in proc dev; do mount --rbind /$folder "$0/$folder"; done
            exec unshare --root "$0" --wd /home/user {f"--setuid {NOBODY} --setgid {NOBODY}" * (os.geteuid() == 0)} "$@"
        ' "$root" "$@"
    }}
    zeprof() {{ inside "$prefix/bin/zeprof" "$@"; }}
"""


def make_old_system(root, libraries=()):
    """A root folder with nothing but glibc 2.28, a Level Zero loader with its C++ runtime, and `libraries`."""
    need(OLDEST / ".complete", "the oldest toolchain")
    for folder in ["proc", "dev", "tmp", "home/user", "lib64"]:
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "home/user").chmod(0o777)
    for library in (OLDEST / "x86_64-conda-linux-gnu/sysroot/lib64").glob("*.so.*"):
        shutil.copy(library, root / "lib64")
    for name in ["ze_loader", "ze_tracing_layer", "stdc++", "gcc_s", *libraries]:
        for library in OLDEST.glob(f"lib/lib{name}.so.*"):
            if re.search(r"\.so\.\d+$", library.name):
                shutil.copy(library, root / "lib64")
    assert "version 2.28" in sh(INSIDE + "inside /lib64/libc.so.6", root, root=root)
    return root / "home/user"


@pytest.fixture(scope="module")
def portable(place, dist):
    """Unpacked in a home directory on the old system. A path with a space is preloaded in another way."""
    need(DEPS / "portable/.complete", "the portable toolchain")
    prefix = make_old_system(place / "bare") / "my tools"
    prefix.mkdir()
    sh('tar -xf *-linux-x86_64.tar.gz -C "$prefix" --strip-components=1', dist, prefix=prefix)
    return prefix


def binaries(prefix):
    return [path for path in prefix.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]


def test_no_binary_of_the_portable_archive_needs_a_symbol_past_glibc_2_28(portable):
    names = {path.name for path in binaries(portable)}
    assert {"zeprof", "libzeprof.so", "libzeprof-mpi.so", "libsimgpu.so", "libglib-2.0.so.0"} <= names
    for path in binaries(portable):
        versions = re.findall(r"Name: GLIBC_(\S+)", sh('readelf --version-info "$path"', portable, path=path))
        assert [version for version in versions
                if not re.fullmatch(r"2\.(1?\d|2[0-8])(\.\d+)?", version)] == [], path


def test_every_symbol_of_the_portable_archive_is_found_on_glibc_2_28(portable, place):
    """A function that glibc 2.28 lacks altogether would have no version, and fail only when it is called."""
    for path in binaries(portable):
        listing = sh(INSIDE + 'inside /lib64/ld-linux-x86-64.so.2 --list "/$path" 2>&1', place, root=place / "bare",
                     path=path.relative_to(place / "bare"))
        libraries = [(place / "bare" / name[1:]).resolve() for name in re.findall(r"(/.*) \(0x", listing)]
        defined = {name for library in libraries for name in symbols(library, "--defined-only")}
        assert symbols(path, "--undefined-only") - defined == set(), path


@functools.cache
def symbols(path, which):
    """Without those that are weak and undefined."""
    return set(re.findall(r" [^wv ] ([^@\s]+)", sh(f'nm --dynamic {which} "$path"', "/", path=path)))


def test_a_user_profiles_the_example_from_the_portable_archive_on_glibc_2_28(portable, place):
    sh(INSIDE + PROFILE_THE_EXAMPLE, place, root=place / "bare", prefix="/home/user/my tools")
    assert_the_profile_matches_the_ledger(portable.parent)


def test_the_preloaded_library_brings_no_library_of_ours_into_the_program(portable, tmp_path):
    dynamic = sh("readelf -d lib/libzeprof.so", portable)
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= GLIBC and "PATH" not in dynamic
    # readelf needs zlib, of which the archive has a copy too.
    loaded = sh('"$prefix/bin/zeprof" record -- ldd "$(command -v readelf)"', tmp_path, prefix=portable)
    assert "libz.so.1" in loaded
    assert re.findall(rf"{re.escape(str(portable))}/(\S+)", loaded) == ["lib/libzeprof.so"]


def test_the_sites_library_path_does_not_replace_what_is_bundled(portable):
    loaded = sh("ldd bin/zeprof", portable, LD_LIBRARY_PATH="/usr/lib/x86_64-linux-gnu")
    assert re.search(r"libglib-2.0.so.0 => .*/bundled/", loaded)


def test_the_portable_archive_has_the_licence_of_all_that_it_bundles(portable):
    licences = portable / "share/doc/zeprof/licenses"
    rows = re.findall(r"^\| (\S+) \| \d\S* \| (.+) \| (.+) \|$", (licences / "README.md").read_text(), re.M)
    assert {file for _, _, files in rows for file in files.split(", ")} == \
        {path.name for path in (portable / "lib/zeprof/bundled").iterdir()}
    compiled_in = ["level-zero", "uthash", "xxhash", "libiberty", "libcsv", "nanopb", "uplot"]
    for name in compiled_in + [name for name, licence, _ in rows if licence != "blessing"]:
        texts = [path.read_text(errors="replace") for path in (licences / name).rglob("*")
                 if path.is_file() and "recipe" not in path.parts]
        assert any(re.search("copyright|licen[cs]e|permission", text, re.I) for text in texts), name


def test_the_source_archive_builds_offline_with_the_oldest_tools_and_runs_on_glibc_2_28(place, dist):
    """The PATH has none of npm, clang, nanopb and lowdown, and the compiler sees none of this machine's headers."""
    home = make_old_system(place / "oldest", ["glib-2.0", "gio-2.0", "gobject-2.0", "gmodule-2.0", "ffi", "pcre",
                                              "iconv", "z", "jansson", "dw", "elf", "yaml-0", "sqlite3",
                                              "yajl"])
    tools = place / "oldest-tools"
    tools.mkdir()
    for name in ["bash", "sh", "cp", "rm", "env", "realpath", "meson", "ninja", "pkg-config"]:
        (tools / name).symlink_to(shutil.which(name, path="/usr/bin"))
    (tools / "python3").symlink_to(OLDEST / "bin/python3")
    unpack_source(dist, place / "oldest-source")
    sh(f'{UNSHARE} --net env PATH="$tools" "$project/tools/packaging/with-toolchain" "$oldest" sh -ec \'\n'
       'meson setup build --fatal-meson-warnings --prefix "$home/zeprof" --libdir lib -Dbuildtype=plain -Dwerror=true\n'
       "meson install -C build'", place / "oldest-source", tools=tools, project=ROOT, oldest=OLDEST, home=home)
    sh(INSIDE + PROFILE_THE_EXAMPLE, place, root=place / "oldest", prefix="/home/user/zeprof")
    assert_the_profile_matches_the_ledger(home)
    assert (home / "zeprof/share/man/man1/zeprof-record.1").exists()
