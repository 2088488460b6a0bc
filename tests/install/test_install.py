"""From the package and a clone, installed outside the checkout, a user who is not root profiles the
example. Both are made from the last commit, so uncommitted work takes no part."""
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from beds import DEPS, ROOT
from installing import PROFILE_THE_EXAMPLE, assert_the_profile_matches_the_ledger, sh


@pytest.fixture(scope="module")
def package(place, dist):
    """Unpacked, not installed: a test must not change the machine. Its dependencies are checked all the same."""
    sh("apt-get -qq --simulate --no-install-recommends install ./*.deb; dpkg-deb -x *.deb ../package", dist)
    return place / "package/usr"


def install_from_source(source, prefix, options):
    """Installs to one prefix, moves it, and removes the source."""
    sh(f'meson setup build --prefix "$prefix.first" -Dbuildtype=plain -Dmpi=disabled {options}\n'
       'meson install -C build; mv "$prefix.first" "$prefix"', source, prefix=prefix, deps=DEPS)
    shutil.rmtree(source)
    return prefix


def assert_a_user_can_profile(prefix):
    home = Path(tempfile.mkdtemp(dir=prefix.parent))
    home.chmod(0o777)
    sh('export PATH="$prefix/bin:$PATH"' + PROFILE_THE_EXAMPLE, home, as_user=True, prefix=prefix)
    assert_the_profile_matches_the_ledger(home)


def test_from_the_package(package):
    assert_a_user_can_profile(package)


def test_from_a_clone(place):
    sh('git clone -q "file://$root" clone', place, root=ROOT)
    options = ('-Dtests=disabled -Dlevel_zero_include="$deps/level-zero/usr/include" '
               '-Duplot="$deps/page/node_modules/uplot"')
    assert_a_user_can_profile(install_from_source(place / "clone", place / "from a clone", options))


def commands(prefix):
    return re.findall(r"^  ([a-z]+)  ", sh("bin/zeprof --help", prefix).split("Commands:")[1].split("\n\n")[0], re.M)


def test_each_command_has_a_manual_page_with_all_of_its_options(package):
    assert len(commands(package)) == 14
    for command in commands(package):
        page = sh(f"man -M share/man zeprof-{command}", package, MANWIDTH=1000, LC_ALL="C")
        assert f"zeprof-{command} - " in page
        options = set(re.findall(r"^  (?:-., )?(--[a-z-]+)", sh(f"bin/zeprof {command} --help", package), re.M))
        assert [option for option in options if option not in page and not option.startswith("--help")] == [], command


def test_a_program_builds_with_pkg_config_and_runs_without_the_profiler(package, tmp_path):
    (tmp_path / "a.c").write_text('#include <zeprof.h>\nint main(void) { zeprof_range_push("r"); zeprof_range_pop(); }')
    preload = sh("cc a.c $(pkg-config --cflags --libs zeprof); ./a.out; pkg-config --variable=preload zeprof", tmp_path,
                 PKG_CONFIG_PATH=next(package.rglob("zeprof.pc")).parent)
    assert Path(preload.strip()).resolve() == next(package.rglob("libzeprof.so"))


COMPLETIONS = [("re", "record report"), ("report --sor", ""), ("report --for", "--format"),
               ("--start", "--start-paused"), ("export --format c", "chrome csv")]


@pytest.mark.parametrize("typed, offered", COMPLETIONS)
def test_bash_completes_commands_options_and_choices(package, typed, offered):
    assert sh(f". share/bash-completion/completions/zeprof; COMP_WORDS=(bin/zeprof {typed})\n"
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _zeprof bin/zeprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"\n'
              'echo "${COMPREPLY[@]}"', package).strip() == offered


@pytest.mark.parametrize("typed, completed", [("moni", "monitor"), ("report --for", "--format"),
                                              ("export --format perf", "perfetto")])
def test_zsh_completes_commands_options_and_choices(package, tmp_path, typed, completed):
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'fpath=($prefix/share/zsh/vendor-completions $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'path=($prefix/bin $path)'
        zpty -w shell $'zeprof {typed}\\t\\C-aecho \\C-e >line; exit'
        zpty -r shell"""
    sh('TERM=dumb EDITOR=emacs VISUAL=emacs timeout 60 zsh -fc "$script" || true', tmp_path,
       script=script, prefix=package)
    assert (tmp_path / "line").read_text().split()[-1] == completed
