"""What a bed says really ran, and the comparison of a trace with it."""
import json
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


def assert_report_matches_ledger(run):
    """The report has every launch and transfer once, with the right times, and admits no loss."""
    ledger = run.ledger
    ledger.assert_clean()
    assert run.counts == ledger.counts, run.command
    for symbol, kernel in run.kernels.items():
        durations_ns = ledger.durations_ns(symbol)
        assert (kernel["timed"], kernel["unfinished"]) == (len(durations_ns), 0), f"{symbol}: {run.command}"
        assert abs(kernel["total_ns"] - sum(durations_ns)) <= ledger.tick_ns * len(durations_ns), symbol
        assert abs(kernel["min_ns"] - min(durations_ns)) <= ledger.tick_ns + 1, symbol
        assert abs(kernel["max_ns"] - max(durations_ns)) <= ledger.tick_ns + 1, symbol
    assert sum(row["count"] for row in run.report["transfers"]) == len(ledger["transfer"]), run.command
    assert sum(row["bytes"] or 0 for row in run.report["transfers"]) == \
        sum(line["bytes"] for line in ledger["transfer"]), run.command
    assert run.report["losses"] == [], run.command


def assert_times_match(rows, lines, tick_ns, what):
    """Exported rows and ledger lines have the same durations within a tick, and the same starts on the host's clock."""
    assert [row["state"] for row in rows] == ["timed"] * len(lines), what
    measured_ns = sorted(int(row["duration_ns"]) for row in rows)
    for got_ns, true_ns in zip(measured_ns, sorted(line["duration_ns"] for line in lines)):
        assert abs(got_ns - true_ns) <= tick_ns + 1, f"duration of {what}"
    starts_ns = sorted(int(row["start_ns"]) + int(row["origin_raw_ns"]) for row in rows)
    for got_ns, true_ns in zip(starts_ns, sorted(line["start_ns"] for line in lines)):
        assert abs(got_ns - true_ns) <= ALIGNMENT_NS, f"start of {what}"


def assert_launches_match_ledger(run):
    """As assert_report_matches_ledger, and launch by launch too."""
    assert_report_matches_ledger(run)
    rows, lines = defaultdict(list), defaultdict(list)
    for row in run.commands:
        rows[row["symbol"] if row["kind"] == "kernel" else "transfers"].append(row)
    for line in run.ledger["kernel"] + run.ledger["transfer"]:
        lines[line["name"] if line["type"] == "kernel" else "transfers"].append(line)
    for name in rows.keys() | lines.keys():
        assert_times_match(rows[name], lines[name], run.ledger.tick_ns, f"{name}: {run.command}")
