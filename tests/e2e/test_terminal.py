"""Text fits the terminal and its locale, and long work shows its progress there."""
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import unicodedata

import pytest

from beds import ZEPROF, Simulator, clean_environment, program
from lab import TIMEOUT_S, words
from pairs import US, Pass
from scripted import write

NAMES = ["gemm", "核函数_größe", "apply_the_rotary_embedding_to_keys"]


class Terminal:
    """A command whose output and errors go to a terminal of its own."""

    def __init__(self, lab, command, columns, **environment):
        self.text = b""
        self.screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
        self.process = subprocess.Popen(words(command), cwd=lab.folder, stdin=subprocess.DEVNULL, stdout=device,
                                        stderr=device, env=clean_environment() | {"LC_ALL": "C.UTF-8"} | environment)
        os.close(device)

    def read(self, until=None):
        while not (until and re.search(until, self.text)):
            assert select.select([self.screen], [], [], TIMEOUT_S)[0], self.text
            try:
                self.text += os.read(self.screen, 65536)
            except OSError:
                os.close(self.screen)
                assert self.process.wait() == 0 and not until, self.text
                break
        return self.text.decode().replace("\r\n", "\n")


def width(line):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in line)


@pytest.fixture(scope="module")
def trace(module_lab):
    run = module_lab.record([program("exports/named-kernels"), 12, *NAMES],
                            Simulator("[kernel *]\nduration=2ms\nXVE_ACTIVE=37"), ["--collect", "all"])
    return run.trace.rename(module_lab.folder / "t").name


def commands(trace):
    simulated = ["sim", "--", ZEPROF]
    return [["report", trace], ["report", trace, "--kernel", "gemm"], ["report", trace, "--by", "shape"],
            ["stalls", trace], ["diff", trace, trace], ["top", trace], [*simulated, "list", "--metrics"],
            [*simulated, "doctor"], [*simulated, "monitor", "--duration", "20ms", "--interval", "10ms"],
            [*simulated, "-o", "u", "--force", "--", program("exports/named-kernels"), 2, *NAMES]]


@pytest.mark.parametrize("columns, locale", [(80, "C.UTF-8"), (60, "C")])
def test_every_command_keeps_to_the_width_and_the_locale(module_lab, trace, columns, locale):
    for command in commands(trace):
        text = Terminal(module_lab, [ZEPROF, *command], columns, LC_ALL=locale).read()
        lines = re.sub(r"\x1b\[[HJ]|\r[^\n]*\r", "", text).splitlines()
        assert [line for line in lines if width(line) > columns and not line.startswith("zeprof: ")] == []
        assert text.isascii() or locale != "C", command
        if command == ["report", trace]:
            assert ("\\u6838" if locale == "C" else "核函数") in text
            assert re.search(r"^Timeline .* up to \d+%$", text, re.MULTILINE)


def test_a_narrow_table_loses_no_cell(module_lab, trace):
    def cells(columns):
        text = module_lab.zeprof("report", trace, env={"COLUMNS": columns, "LC_ALL": "C.UTF-8"}).stdout
        pieces = re.findall(r"^ID +KERNEL.*\n(?:.+\n)+", text, re.MULTILINE)
        figures = {}
        for row in (row for piece in pieces for row in piece.splitlines() if row[0] != " "):
            figures.setdefault(row.split()[0], []).extend(row.split()[2:])
        return figures, ["".join(row.split()[row[0] != " "] for row in piece.splitlines()) for piece in pieces]
    (wide, (names,)), (narrow, folded) = cells(300), cells(60)
    assert narrow == wide and len(wide) == 1 + len(NAMES) and len(folded) > 1
    assert NAMES[2] in names and set(folded) == {names}


def test_files_and_data_are_not_fitted(module_lab, trace):
    def output(*options, **environment):
        module_lab.zeprof("report", trace, *options, "-o", "out", env=environment)
        return (module_lab.folder / "out").read_text()
    assert output(COLUMNS=50) == output()
    for kind in "csv", "json":
        assert module_lab.zeprof("report", trace, "--format", kind, env={"COLUMNS": 50, "LC_ALL": "C"}).stdout == \
            output("--format", kind, LC_ALL="C.UTF-8")
    assert "核函数" in output(LC_ALL="xx_XX.UTF-8") and output(LC_ALL="de_DE.ISO-8859-1").isascii()


def short_run():
    script = Pass()
    script.run("k", 100 * US)
    return script.exit()


def test_a_folded_command_still_runs(lab):
    name = write(lab.folder / "a-trace-with-a-rather-long-name.zeprof", short_run()).name
    command = lab.zeprof("report", name, env={"COLUMNS": 60}).stdout.split("\nNext")[1]
    assert "\\\n" in command
    assert " k\n" in subprocess.run(["sh", "-ec", command], cwd=lab.folder, capture_output=True, text=True, check=True,
                                    env=clean_environment() | {"PATH": f"{ZEPROF.parent}:/bin"}).stdout


def test_diff_prints_the_lines_of_a_warning_as_lines(lab):
    run = lab.record([program("exports/named-kernels"), 2, "k"], Simulator("[metrics]\npermission=false"))
    assert any("\n" in warning for warning in run.report["warnings"])
    for kind in "text", "markdown":
        text = lab.zeprof("diff", run.trace, run.trace, "--format", kind).stdout
        assert "Warning" in text and "x0a" not in text


def test_work_of_over_two_seconds_shows_its_progress_and_then_erases_it(lab):
    """A pipe that nobody reads yet holds the command up for as long as the test likes."""
    write(lab.folder / "t", short_run())
    os.mkfifo(lab.folder / "pipe")
    terminal = Terminal(lab, [ZEPROF, "report", "t", "-o", "pipe"], 80)
    unseen = subprocess.Popen([ZEPROF, "report", "t", "-o", "pipe"], cwd=lab.folder, stderr=subprocess.PIPE)
    seconds = re.search(r"\rzeprof: .*\((\d+) s\)", terminal.read(until=rb"s\)"))[1]
    pipe = os.open(lab.folder / "pipe", os.O_RDWR)
    assert int(seconds) >= 2 and re.search(r"\r {10,}\r$", terminal.read())
    assert unseen.communicate()[1] == b"" and b"KERNEL" in os.read(pipe, 65536)
    os.close(pipe)


def test_top_names_a_kernel_that_is_still_running(lab):
    job = lab.record([program("faults/steady")], Simulator("[kernel *]\nduration=1000s"), ["--collect", "timing"],
                     wait=False)
    job.tell("1")
    for _ in range(1000):
        screen = lab.zeprof("top", job.trace, "--count", 1, "--window", "10ms", status=None).stdout
        if "alpha" in screen and "alpha  " not in screen:
            break
    assert re.search(r"Running +alpha, submitted .* ago", screen) and "No " not in screen
