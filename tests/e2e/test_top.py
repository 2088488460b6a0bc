"""zeprof top shows a job while it runs, and the whole run when it has ended."""
import re

from beds import ZEPROF, NoGpu, Simulator, program


def calls_shown(screen):
    """Of alpha: the figure after its place, time and share."""
    row = re.search(r"^@\w+ +alpha +\S+ +\S+ \S+ +\S+ +([\d,]+) ", screen, re.MULTILINE)
    return row and int(row[1].replace(",", ""))


def test_top_follows_a_running_job_and_ends_with_it(lab):
    job = lab.record([program("faults/steady")], Simulator("[kernel *]\nduration=2ms\nXVE_ACTIVE=37"), wait=False)
    job.tell("200")
    assert job.hear() == "200"
    for _ in range(1000):
        screen = lab.zeprof("top", "--count", 1, "--window", "1000s").stdout
        if calls_shown(screen) == 200 and "Power" in screen:
            break
    assert "running for" in screen and calls_shown(screen) == 200 and re.search(r" ~?37 ", screen)

    for _ in range(1000):
        if not calls_shown(screen := lab.zeprof("top", "--count", 1, "--window", "10ms").stdout):
            break
    assert "running for" in screen and not calls_shown(screen)

    top = lab.run([ZEPROF, "top", "--interval", "50ms", job.trace], NoGpu(), wait=False)
    while "running for" not in top.hear():
        pass
    job.finish(stdin="50\n")
    assert calls_shown(top.finish().stdout.split("it has ended")[1]) == 250
