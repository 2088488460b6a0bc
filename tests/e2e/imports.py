"""Runs `zeprof import` on texts, and spells out what the profilers print."""


def write(lab, texts):
    """`texts` is a list, or a dictionary by file name."""
    files = texts if isinstance(texts, dict) else {f"file{number}.txt": text for number, text in enumerate(texts)}
    for name, text in files.items():
        (lab.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return list(files)


def imported_paths(lab, *arguments):
    """Returns the JSON report, and leaves the trace's name and the import's messages in `lab`."""
    lab.trace = f"import{len(lab.runs)}.zeprof"
    lab.messages = lab.zeprof("import", *arguments, "-o", lab.trace).stderr
    return lab.json("report", lab.trace)


def imported(lab, *texts, options=()):
    return imported_paths(lab, *write(lab, texts[0] if isinstance(texts[0], dict) else texts), *options)


def refusal(lab, *texts):
    message = lab.zeprof("import", *write(lab, texts), "-o", "t.zeprof", status=1).stderr
    assert not (lab.folder / "t.zeprof").exists()
    return message


def totals(report):
    return {kernel["name"]: (kernel["launches"], kernel["total_ns"]) for kernel in report["kernels"]}


def shapes(report, name):
    (kernel,) = [kernel for kernel in report["kernels"] if kernel["name"] == name]
    return [(shape["groups"], shape["group_size"]) for variant in kernel["variants"] for shape in variant["shapes"]]


def summary(rows, wall_ns=10**9, backend="L0", title="Device Timing", first="Kernel"):
    """What `unitrace -d` or `-h` prints for rows of (name as printed, calls, the time of each)."""
    lines = [f"{name}, {calls:12}, {calls * each:20}, {50:12.6f}, {each:20}, {each:20}, {each:20}\n"
             for name, calls, each in rows]
    return (f"\n=== {title} Summary ===\n\n{'Total Execution Time (ns):':>42} {wall_ns:20}\n\n"
            f"== {backend} Backend ==\n\n"
            f"   {first},        Calls,            Time (ns),     Time (%),         Average (ns),             Min (ns),"
            f"             Max (ns)\n{''.join(lines)}\n\n")


def host_summary(rows, wall_ns=10**9):
    return summary(rows, wall_ns, title="API Timing", first="Function")


def timeline_line(name, start_ns, length_ns, device=94000000000000, thread=501, submit_ns=None):
    """What `unitrace -t` prints, for a name as it is printed."""
    submit_ns = submit_ns or start_ns - 1000
    return (f"Thread {thread} Device {device} : {name} [ns] {submit_ns - 500} (append) {submit_ns} (submit) "
            f"{start_ns} (start) {start_ns + length_ns} (end)\n")
