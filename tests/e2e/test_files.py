"""zeprof removes and overwrites only what it wrote, loses nothing that was moved, and stores no secret."""
import os
import re
import shutil
import signal

import pytest

from beds import Simulator, program
from intel_tools import compile_kernels, with_iga
from life import TIMING, counts, steps, wait_until, zeprof

TEN = "open alpha=10 wait"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def record_into(lab, trace, life, *options, **how):
    return lab.run(zeprof("record", "-o", trace, *options, "--", *steps(life)), **how)


def test_force_removes_the_run_and_none_of_the_users_files(lab):
    mine = {"page.zpt": b"<html/>", "vm-12.zpt": b"named like a trace", "empty.zpt": b"", ".run/ack.txt": b"notes",
            "binaries/firmware_v1_2024.bin": b"firmware", "binaries/0123456789abcdef.bin": b"named like a binary"}
    trace = lab.folder / "t"
    plant(trace, mine)
    record_into(lab, "t", TEN)
    ours = [name for name in files_in(trace) if name not in mine and name.endswith((".zpt", ".bin"))]
    assert {name[-4:] for name in ours} == {".zpt", ".bin"}
    record_into(lab, "t", "open beta=1 wait", "--force", *TIMING)
    left = files_in(trace)
    assert mine.items() <= left.items() and not set(ours) & set(left) and counts(lab, "t") == {"beta": 1}


@pytest.mark.parametrize("keep", [shutil.copy, os.symlink])
def test_force_neither_removes_nor_mixes_in_a_trace_that_the_user_put_there(lab, keep):
    record_into(lab, "t", TEN, *TIMING)
    keep(next((lab.folder / "t").glob("*.zpt")), lab.folder / "t/backup-1.zpt")
    before = files_in(lab.folder / "t")
    assert "backup-1.zpt is in the way" in record_into(lab, "t", TEN, "--force", status=125).stderr
    assert files_in(lab.folder / "t") == before


@pytest.mark.parametrize("name", [".run/id", ".run/control"])
def test_users_own_run_folder_is_left_alone(lab, name):
    plant(lab.folder / "t", {name: b"mine\n"})
    assert ".run is in the way" in record_into(lab, "t", TEN, "--force", status=125).stderr
    assert files_in(lab.folder / "t") == {name: b"mine\n"}


@pytest.fixture(scope="module")
def trace(module_lab):
    return module_lab.record([program("examples/zeprof-example"), 2], options=["--collect", "all"]).trace


def outputs(lab, trace):
    """Every command that writes one file, in each format and grouping that its help names."""
    for command in re.findall(r"^  ([a-z]+)  ", lab.zeprof("--help").stdout, re.M):
        usage = lab.zeprof(command, "--help").stdout
        formats = re.search(r"--format=(\S+)", usage)
        if not formats or "--output" not in usage or command == "ctl":  # ctl needs a program that still runs
            continue
        for kind in set(formats[1].split("|")) - {"zebin"}:
            inputs = {"diff": [trace, trace], "code": ["kernel_pvc.bin"]}.get(command, [trace])
            words = [command, *inputs, "--format", kind]
            yield words
            if command == "report" and kind == "csv":
                yield from ([*words, "--by", by] for by in re.search(r"--by=(\S+)", usage)[1].split("|"))


def test_every_output_replaces_its_earlier_self_and_nothing_else(lab, trace):
    shutil.copytree(trace, lab.folder / "t")
    plant(lab.folder, {"solver.cpp": b"int main() {}\n", "data.json": b'{"kernels": []}', "numbers": b"1 2\n3 4\n"})
    plant(lab.folder, {"kernel.cl": b"kernel void one(global int *x) { *x = 1; }\n"})
    compile_kernels(lab.folder / "kernel.cl")
    (lab.folder / "link").symlink_to(next((lab.folder / "t").glob("*.zpt")))
    (lab.folder / "dangling").symlink_to("nowhere")
    binary = next((lab.folder / "t/binaries").iterdir())
    before, commands = files_in(lab.folder), list(outputs(lab, "t"))
    assert len(commands) > 15
    for words in commands:
        env = with_iga() if words[0] == "code" else {}
        for precious in ["solver.cpp", "data.json", "numbers", "link", "dangling", binary] * ("--by" not in words):
            assert "it exists" in lab.zeprof(*words, "-o", precious, env=env, status=1).stderr
        (lab.folder / "out").write_text("")
        lab.zeprof(*words, "-o", "out", env=env)
        lab.zeprof(*words, "-o", "out", env=env)
        (lab.folder / "out").unlink()
    assert files_in(lab.folder) == before


def test_export_of_binaries_replaces_only_its_own(lab, trace):
    for _ in range(2):
        lab.zeprof("export", trace, "--format", "zebin", "-o", "out")
    names = list(files_in(lab.folder / "out"))
    assert len(names) >= 2
    for index, name in enumerate(names):
        plant(lab.folder / str(index), {name: b"mine"})
        assert name in lab.zeprof("export", trace, "--format", "zebin", "-o", index, status=1).stderr
        assert (lab.folder / str(index) / name).read_bytes() == b"mine"


def test_merge_replaces_only_a_summary(lab, trace):
    for _ in range(2):
        lab.zeprof("merge", trace, "-o", "small")
    plant(lab.folder, {"mine/summary.zpt": b"mine"})
    before = files_in(lab.folder)
    assert "not a summary" in lab.zeprof("merge", trace, "-o", "mine", status=1).stderr
    assert files_in(lab.folder) == before


def rings_of(lab):
    (lab.folder / "rings").mkdir(exist_ok=True)
    return {"ZEPROF_RING_DIR": lab.folder / "rings"}


def killed_with_unsaved_launches(lab):
    """The disk stalls after 10 launches, and the whole job is killed after 1,000 more."""
    run = lab.record(["sh", "-c", 'LD_PRELOAD=$0:$LD_PRELOAD exec "$@"', program("faults/libstalled-disk.so"),
                      *steps(f"{TEN} say=ready hear beta=1000 wait say=ready hear")],
                     Simulator(options=("--instant",)), TIMING, env=rings_of(lab), wait=False)
    assert run.hear() == "ready"
    wait_until(lambda: counts(lab, run.trace) == {"alpha": 10})
    (lab.folder / "stalled").touch()
    run.tell()
    assert run.hear() == "ready"
    run.kill()
    return run.finish(-signal.SIGKILL)


def move_to_another_disk(source, target):
    shutil.copytree(source, target)
    shutil.rmtree(source)


@pytest.mark.parametrize("move", [os.rename, move_to_another_disk])
@pytest.mark.parametrize("reader", ["report", "merge"])
def test_trace_that_was_moved_gets_its_unsaved_end(lab, move, reader):
    move(killed_with_unsaved_launches(lab).trace, lab.folder / "moved")
    lab.record(steps(TEN), options=TIMING, env=rings_of(lab))  # finds the ring, but not its trace
    assert sum(path.stat().st_size for path in (lab.folder / "rings").iterdir()) < 100_000
    lab.zeprof(reader, "moved", "-o", "out", env=rings_of(lab))
    assert counts(lab, "moved") == {"alpha": 10, "beta": 1000} and lab.json("report", "moved")["losses"] == []
    assert os.listdir(lab.folder / "rings") == []


def test_end_of_a_deleted_trace_is_dropped_after_a_month(lab):
    shutil.rmtree(killed_with_unsaved_launches(lab).trace)
    lab.record(steps(TEN), options=TIMING, env=rings_of(lab))
    (end,) = (lab.folder / "rings").iterdir()
    os.utime(end, (0, end.stat().st_mtime - 31 * 24 * 3600))
    lab.record(steps(TEN), options=TIMING, env=rings_of(lab))
    assert not end.exists()


def test_end_that_is_on_another_node_is_a_loss_with_a_remedy(lab):
    run = killed_with_unsaved_launches(lab)
    (loss,) = run.report["losses"]
    assert loss["count"] == 1 and f"zeprof report` on {os.uname().nodename}" in loss["why"]
    report = lab.json("report", run.trace, env=rings_of(lab))
    assert report["losses"] == [] and report["summary"]["launches"] == 1010


def test_trace_may_be_renamed_while_it_is_written(lab):
    run = lab.record(steps(f"{TEN} say=ready hear beta=1000 wait raise=9"), Simulator(options=("--instant",)), TIMING,
                     env=rings_of(lab), wait=False)
    assert run.hear() == "ready"
    os.rename(run.trace, lab.folder / "moved")
    run.finish(-signal.SIGKILL, stdin="\n")
    assert f"zeprof report {lab.folder / 'moved'}" in run.messages[-1]
    assert lab.json("report", "moved", env=rings_of(lab))["summary"]["launches"] == 1010


def test_exec_under_a_bare_preload_leaves_no_ring_and_no_reserved_space(lab):
    run = lab.preload(steps(f"{TEN} become=true"), env=rings_of(lab))
    assert os.listdir(lab.folder / "rings") == [] and run.counts == {"alpha": 10}
    (file,) = run.trace.glob("*.zpt")
    assert file.stat().st_blocks * 512 < file.stat().st_size + (1 << 20)


def test_exec_of_a_missing_program_keeps_the_ring(lab):
    run = lab.preload(steps(f"{TEN} become=no-such-program beta=1000 wait raise=9"), env=rings_of(lab), status=-9)
    report = lab.json("report", run.trace, env=rings_of(lab))
    assert report["summary"]["launches"] == 1010 and not report["processes"][0]["finished"]


# Each § is a secret, and | separates the words.
COMMAND_LINES = [
    "--api-key|§", "--api_key=§", "-token|§", "--hf-token|§|--port|80", "--clientSecret|§", "--PASSWORD=§",
    "--apikey|§", "--db.passwd|§", "--api-keys|§",
    "--aws-secret-access-key|§", "--access-key-id=§", "HF_TOKEN=§", "+db.password=§",
    "-Dauth.token=§", "postgres://me:§@db:5432/x", "--index=https://§@host/a@b", "redis://:§@host",
    "https://host/v1?model=a&api_key=§&n=2", "serve --api-key § --port 80", "serve --token '§' TOKEN=\"§\" x",
    '{"api_key": "§", "n": 2}', "-H|Authorization: §",
    "--max-tokens|100|--tokenizer|gpt2|--key-size=64|--monkey|see|--key-file|a.pem", "--use-token|--verbose|-key|-v",
    "https://host:8080/a@b|key|value|--keyframes|ten"]


@pytest.mark.parametrize("secret", ["hunter2", "-Zq/9+x@y=="])
def test_secrets_in_the_command_line_are_masked_before_they_are_stored(lab, secret):
    line = "|".join(part for part in COMMAND_LINES if secret == "hunter2" or "://" not in part)
    run = lab.record([*steps(TEN), "end", *line.replace("§", secret).split("|")], options=TIMING,
                     env={"ZEPROF_LOG": lab.folder / "log"})
    assert run.report["processes"][0]["command"].split(" end ")[1] == line.replace("§", "***").replace("|", " ")
    lab.zeprof("report", run.trace, "--format", "html", "-o", "page.html")
    assert [name for name, content in files_in(lab.folder).items() if secret.encode() in content] == []


@pytest.mark.parametrize("url", [
    "a://me:hunter2" + "x" * 200 + "@host", "a://me:hunter2/y@host", "a://me:p@hunter2@host"])
def test_password_in_a_url_is_masked_even_if_it_is_awkward_or_where_the_line_is_cut(lab, url):
    command = [str(word) for word in [*steps(TEN), "end"]]
    run = lab.record([*command, "." * (4050 - len(" ".join(command))), url], options=TIMING)
    assert run.report["processes"][0]["command"].endswith(" a://me:***@host")
