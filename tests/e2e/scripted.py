"""Trace files spelled out record by record, on a device whose ticks are the host's nanoseconds."""
import subprocess

from beds import program

MS = 1_000_000
START = 1000 * MS
CODE = 0x8000


class Script:
    """One process. Times are milliseconds from its start. Kernel N has shape N; shape 99 is a copy."""

    def __init__(self, kernels=("a", "b"), pid=1, starts=0, ends=1000, ip_version=0, **process):
        self.lines, self.sequences = [], {}
        self.name = f"rank{process['rank']}-node-{pid}.zpt" if "rank" in process else f"node-{pid}.zpt"
        self.add("process", pid=pid, host="node", command="app", start_ns=at(starts), **process)
        self.add("device", id=1, name="Simulated", uuid=[7], timer_hz=10**9, kernel_timestamp_bits=64,
                 ip_version=ip_version)
        self.add("clock", device=1, host_ns=START, device_ticks=START)
        for queue in (1, 2):
            self.add("queue", id=queue, device=1)
        for number, symbol in enumerate(kernels, 1):
            self.add("kernel", id=number, symbol=symbol, code_hash=sum(symbol.encode()))
            self.add("shape", id=number, kernel=number, groups_x=4, local_x=32)
            self.add("code_load", kernel=number, device=1, address=CODE * number, size_bytes=256, time_ns=START)
        self.add("shape", id=99, command=1, source_memory=1, target_memory=3)
        if ends:
            self.add("exit", time_ns=at(ends))

    def add(self, record, **fields):
        values = (f"{key}={','.join(map(str, it)) if isinstance(it, list) else it}" for key, it in fields.items())
        self.lines.append("\t".join([record, *values]))

    def launch(self, shape, start, length, queue=1, submitted=None, **more):
        sequence = self.sequences[queue] = self.sequences.get(queue, 0) + 1
        self.add("submit", queue=queue, sequence=sequence, shape=shape,
                 time_ns=at(start if submitted is None else submitted), **more)
        if length is not None:
            self.add("end", queue=queue, sequence=sequence, start_ticks=at(start), end_ticks=at(start + length))

    def group(self, number, **units):
        self.add("group", id=number, device=1, name="Group", metric_count=len(units))
        for index, (name, unit) in enumerate(units.items()):
            self.add("metric", group=number, index=index, name=name, unit=unit)

    def stalls(self, start, length, address, count):
        self.add("stalls", start_ns=at(start), duration_ns=length * MS, group=9, device=1, address_bits=32,
                 rows=[address, count])


def at(ms):
    return START + round(ms * MS)


def write(folder, *scripts):
    folder.mkdir()
    text = "".join("\n".join([f"file\t{folder / script.name}", *script.lines, ""]) for script in scripts)
    subprocess.run([program("report/write-trace")], input=text, text=True, check=True)
    return folder


def report(lab, *scripts, options=()):
    """The JSON report on a new trace of these scripts, and its kernels by symbol."""
    result = lab.json("report", write(lab.folder / f"t{len(lab.runs)}", *scripts), *options)
    return result, {kernel["symbol"]: kernel for kernel in result["kernels"]}
