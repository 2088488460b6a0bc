"""What a bed says really ran, and the comparison of a trace with it."""
import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict

ALIGNMENT_NS = 10_000


class Ledger:
    """ledger["kernel"] is the list of lines of that type, in the order of the file."""

    def __init__(self, path):
        self.lines = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def __getitem__(self, kind):
        return [line for line in self.lines if line["type"] == kind]

    @property
    def counts(self):
        """Finished launches by kernel name."""
        return dict(Counter(line["name"] for line in self["kernel"]))

    @property
    def tick_ns(self):
        return max(1e9 / device["clock_hz"] for device in self["device"])

    def durations_ns(self, name):
        return [line["duration_ns"] for line in self["kernel"] if line["name"] == name]

    def assert_clean(self):
        """Nothing was done that would hang or corrupt hardware, and zeprof never blocked on an event."""
        assert self["complaint"] == []
        assert [line for line in self["blocked"] if line["caller"].startswith("libzeprof")] == []


def timing_losses(run):
    """Lost queries and samples cost counters, not a launch or its time."""
    return [loss for loss in run.report["losses"] if not re.search("queries|samples|reports|rows", loss["what"])]


def assert_report_matches_ledger(run, untimable=0):
    """The report has every launch and transfer once, with the right times. It admits no loss, except that up to
    `untimable` commands may be counted as one instead of being timed."""
    ledger, losses = run.ledger, timing_losses(run)
    ledger.assert_clean()
    assert run.counts == ledger.counts, run.command
    assert sum(loss["count"] for loss in losses) <= untimable, f"{losses}: {run.command}"
    untimed = sum(kernel["launches"] - kernel["timed"] for kernel in run.kernels.values())
    assert untimed <= sum(loss["count"] for loss in losses), run.command
    for symbol, kernel in run.kernels.items():
        assert kernel["unfinished"] == 0, f"{symbol}: {run.command}"
        if kernel["timed"] == kernel["launches"]:
            assert_totals_match(kernel, ledger.durations_ns(symbol), ledger.tick_ns, f"{symbol}: {run.command}")
    rows, lines = run.report["transfers"], ledger["transfer"]
    assert sum(row["count"] for row in rows) == len(lines), run.command
    assert sum(row["bytes"] or 0 for row in rows) == sum(line["bytes"] for line in lines), run.command


def assert_totals_match(kernel, durations_ns, tick_ns, what):
    assert abs(kernel["total_ns"] - sum(durations_ns)) <= tick_ns * len(durations_ns) + 1, what
    assert abs(kernel["min_ns"] - min(durations_ns)) <= tick_ns + 1, what
    assert abs(kernel["max_ns"] - max(durations_ns)) <= tick_ns + 1, what


def by_name(run):
    """For each kernel, and for all transfers together: its name, its exported rows and its ledger lines."""
    rows, lines = defaultdict(list), defaultdict(list)
    for row in run.commands:
        rows[row["symbol"] if row["kind"] == "kernel" else "transfers"].append(row)
    for line in run.ledger["kernel"] + run.ledger["transfer"]:
        lines[line["name"] if line["type"] == "kernel" else "transfers"].append(line)
    return [(name, rows[name], lines[name]) for name in sorted(rows.keys() | lines.keys())]


def span_ns(row):
    """An exported row's start and end on the ledger's clock."""
    return int(row["origin_raw_ns"]) + int(row["start_ns"]), int(row["origin_raw_ns"]) + int(row["end_ns"])


def assert_each_row_has_its_line(rows, lines, fits, what):
    """Pairs each timed row with a ledger line of its own. `fits` gives None for a line that cannot be the row's,
    and otherwise how far off it is."""
    assert len(rows) == len(lines), what
    lines = sorted(lines, key=lambda line: line["start_ns"])
    rows = [row for row in rows if row["state"] == "timed"]
    starts_ns, owners = [line["start_ns"] for line in lines], {}

    def place(row, tried):
        """Takes a free line, or else one whose row can move to another."""
        start_ns, end_ns = span_ns(row)
        near = range(bisect_left(starts_ns, start_ns - ALIGNMENT_NS), bisect_right(starts_ns, end_ns + ALIGNMENT_NS))
        for _, _, i in sorted((i in owners, error, i) for i in near if (error := fits(row, lines[i])) is not None):
            if i not in tried:
                tried.add(i)
                if i not in owners or place(owners[i], tried):
                    owners[i] = row
                    return True
        return False

    for row in rows:
        assert place(row, set()), f"{row} is not in the ledger: {what}"


def assert_launches_match_ledger(run, untimable=0):
    """As assert_report_matches_ledger, and each command has its duration within a tick and its place on the
    host's clock."""
    assert_report_matches_ledger(run, untimable)
    tick_ns = run.ledger.tick_ns

    def fits(row, line):
        error_ns = abs(span_ns(row)[0] - line["start_ns"])
        same_length = abs(int(row["duration_ns"]) - line["duration_ns"]) <= tick_ns + 1
        return error_ns if same_length and error_ns <= ALIGNMENT_NS else None

    assert sum(row["state"] != "timed" for row in run.commands) <= untimable, run.command
    for name, rows, lines in by_name(run):
        assert_each_row_has_its_line(rows, lines, fits, f"{name}: {run.command}")


def assert_launches_match_stand_in(run, untimable=0):
    """The same on Intel's driver, whose ledger has no transfers. That driver often stamps the commands around a
    kernel, not the kernel itself, so a launch's span has to enclose the true one."""
    run.ledger.assert_clean()
    assert run.counts == run.ledger.counts, run.command
    lost = sum(loss["count"] for loss in timing_losses(run))
    assert sum(row["state"] != "timed" for row in run.commands) <= lost <= untimable, \
        f"{run.report['losses']}: {run.command}"

    def fits(row, line):
        start_ns, end_ns = span_ns(row)
        encloses = start_ns - ALIGNMENT_NS <= line["start_ns"] and line["end_ns"] <= end_ns + ALIGNMENT_NS
        long_enough = int(row["duration_ns"]) >= line["duration_ns"] - 1
        return line["start_ns"] if encloses and long_enough else None

    for name, rows, lines in by_name(run):
        if name != "transfers":
            rows.sort(key=lambda row: int(row["end_ns"] or 0))
            assert_each_row_has_its_line(rows, lines, fits, f"{name}: {run.command}")
