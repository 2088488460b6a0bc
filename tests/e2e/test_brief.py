"""`zeprof report --format markdown`."""
import html
import re

import pytest

from beds import ROOT, Simulator, program
from scripted import Script, write
from test_gate import rendered
from test_idle_sites import Host

MAX_BYTES = 8000
TAGS = {"h1", "h2", "h3", "p", "ul", "li", "pre", "code"}


def brief(lab, trace, *options):
    run = lab.zeprof("report", trace, "--format", "markdown", *options)
    assert len(run.stdout.encode(errors="surrogateescape")) <= MAX_BYTES
    return run


def test_the_brief_has_the_machine_the_findings_and_their_lines(lab):
    run = lab.record([program("benchmarks/workloads"), "wait-each", 300],
                     Simulator(options=("--set", "kernel *.duration=2us")), ["--collect", "timing,sites"])
    made = brief(lab, run.trace)
    page, findings = html.unescape(rendered(made.stdout)), run.report["ranked_findings"]
    assert run.report["devices"][0]["name"] in page and "Steps     300, each of 1 launch" in page
    assert re.findall(r"<h3>\d+\. ([\w-]+)", page) == [finding["rule"] for finding in findings]
    placed = next(finding for finding in findings if finding["place"] and finding["place"]["line"])
    path = (ROOT / "build" / placed["place"]["file"]).resolve()
    line = path.read_text().splitlines()[placed["place"]["line"] - 1]
    assert f"> {placed['place']['line']:4}  {line}" in page
    assert f"quotes lines of {path}" in " ".join(made.stderr.split())
    plain = re.sub("</?code>", "", page)
    assert placed["evidence"] in plain and placed["advice"] in plain
    hidden = brief(lab, run.trace, "--no-source")
    assert line not in hidden.stdout and hidden.stderr == ""
    for _ in range(2):
        brief(lab, run.trace, "-o", "brief.md")
    assert (lab.folder / "brief.md").read_text() == made.stdout


@pytest.mark.parametrize("name", ["`" * 900, "*_<b>[x](y) @team #1 " * 60, "é漢" * 700, "\x1b[31m\x01" * 300, "```"],
                         ids=["backticks", "markup", "wide", "control", "fence"])
def test_no_text_makes_it_longer_or_becomes_markup(lab, name):
    host = Host(kernels=[f"{name}{number}" for number in range(40)])
    host.lines[0] = host.lines[0].replace("command=app", f"command={name}")
    host.lines[1] = host.lines[1].replace("name=Simulated", f"name={name}")
    for number in range(30):
        host.add("warning", text=f"{number} {name}")
    for _ in range(20):
        for shape in range(1, 41):
            host.call("allocate", 3, 0.5)
            host.call("free", 4, 0.5)
            host.run(1, 0.005, shape=shape)
            host.wait(2)
    page = rendered(brief(lab, write(lab.folder / "t", host), "--top", "0").stdout)
    assert set(re.findall(r"<(\w+)", page)) <= TAGS and "\x1b" not in page
    assert len(re.findall("<h2>", page)) == 4 and "<h3>1. " in page


def test_a_run_without_findings_says_so(lab):
    script = Script()
    script.launch(1, 10, 500)
    assert "No rule found anything to fix" in brief(lab, write(lab.folder / "t", script)).stdout
