"""The small programs of tests/programs/cases/, and what each says that it runs."""
import json
import subprocess
from collections import Counter

from beds import BUILD, clean_environment

RUN_CASE = BUILD / "tests/programs/run-case"
CASES = {case["name"]: case for case in map(json.loads, subprocess.run(
    [RUN_CASE], env=clean_environment(), capture_output=True, check=True).stdout.splitlines())}

# Every launch takes its own time, so that one launch's timestamps cannot pass for another's.
VARIED = """
[kernel *]
noise_percent=20
[kernel alpha]
duration=20us
[kernel beta]
duration=50us
[kernel gamma]
duration=110us
[kernel greet]
printf=hello from the device
"""


def launches_of(counts):
    """The launches of several cases or random programs together."""
    return dict(sum((Counter(count["launches"]) for count in counts), Counter()))


def lines_of(run, word):
    """The rest of each line of output that starts with that word, split."""
    return [line.split()[1:] for line in run.stdout.splitlines() if line.startswith(word + " ")]
