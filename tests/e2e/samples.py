"""A trace's counter and sensor records as they were written, and the program that the counter tests run."""
import json
import struct
import subprocess
import time
from collections import Counter, defaultdict

from beds import program
from lab import TIMEOUT_S
from ledger import Ledger

HOLDERS = ["none", "query", "stream", "program", "other process", "pinned query"]
SAMPLINGS = ["query", "stream", "stalls"]


def script(*steps):
    return [program("counters/script"), *steps]


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.02)
    return result


def actions(run, action, **fields):
    """The ledger's lines so far on the counters changing hands."""
    return [line for line in Ledger(run.ledger_path)["metrics"]
            if line["action"] == action and fields.items() <= line.items()]


def wait_for_streamer(run, count=1, **fields):
    wait_until(lambda: len(actions(run, "streamer", **({"group": "ComputeBasic"} | fields))) >= count, "a streamer")


def proceed(run):
    """Lets a script go on from `hold`."""
    assert run.hear() == "holding"
    run.tell()


def warnings(run):
    """The first line of each warning that was printed."""
    return [line for line in run.messages if not line.startswith(("zeprof:  ", "zeprof: the trace is in"))]


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


class Samples:
    """One process's file: the only one of a run, or that of `pid`. samples["row"] is the records of that name."""

    def __init__(self, run, pid=None):
        dumps = [subprocess.run([program("counters/dump-trace"), file], capture_output=True, check=True).stdout
                 for file in run.trace.glob("*.zpt")]
        files = [[json.loads(line) for line in dump.splitlines()] for dump in dumps]
        [records] = [records for records in files if pid is None or records[0]["pid"] == pid]
        self.records = defaultdict(list)
        for record in records:
            self.records[record["record"]].append(record)
        self.groups = {group["id"]: group for group in self["group"]}
        self.metrics = defaultdict(list)
        for metric in self["metric"]:
            self.metrics[metric["group"]].append(metric)

    def __getitem__(self, name):
        return self.records[name]

    def values(self, record):
        """A query's or a row's values by metric name."""
        data, values = iter(bytes.fromhex(record["values"])), {}
        for metric in self.metrics[record["group"]]:
            form = [None, "<f", "<d"][metric["value_type"]]
            values[metric["name"]] = next(varints(data)) if not form else \
                struct.unpack(form, bytes(next(data) for _ in range(struct.calcsize(form))))[0]
        assert next(data, None) is None
        return values

    def symbol(self, query):
        [shape] = [shape for shape in self["shape"] if shape["id"] == query["shape"]]
        return next(kernel["symbol"] for kernel in self["kernel"] if kernel["id"] == shape["kernel"])

    @property
    def queried(self):
        """Query records by kernel."""
        return dict(Counter(self.symbol(query) for query in self["query"]))

    def group_names(self, name):
        return {self.groups[record["group"]]["name"] for record in self[name]}

    @property
    def holders(self):
        return [HOLDERS[record["holder"]] for record in self["holder"]]

    @property
    def losses(self):
        totals = Counter()
        for loss in self["loss"]:
            totals[loss["what"]] += loss["count"]
        return dict(totals)

    @property
    def notes(self):
        return [warning["text"] for warning in self["warning"] if warning["quiet"]]

    def stalls(self, device=None):
        """Samples by address and reason."""
        counts = Counter()
        for record in self["stalls"]:
            reasons = [metric["name"] for metric in self.metrics[record["group"]]]
            numbers, address = varints(bytes.fromhex(record["rows"])), 0
            for delta in numbers:
                address += delta
                for reason, count in zip(reasons, numbers):
                    if count and device in (None, record["device"]):
                        counts[address, reason] += count
        return dict(counts)

    def readings(self, name, device=None):
        """(time, value) of one sensor, in order."""
        ids = {sensor["id"] for sensor in self["sensor"]
               if sensor["name"] == name and device in (None, sensor["device"])}
        return sorted((reading["time_ns"], reading["value"]) for reading in self["reading"] if reading["sensor"] in ids)
