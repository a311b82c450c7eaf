"""Programs pass on the strict device wherever a suspension finds them."""

import itertools
import random
import re
import time

from conditions import plain_only
from harness import SANITIZER, portable_programs

STRICT = {"KERF_SOFT_STRICT": "1", "KERF_SOFT_DEVICES": "2", "KERF_SOFT_MEMORY": "8G"}


def interrupt(device, moments):
    """One suspension, soon. False where there was none."""
    time.sleep(moments.random() * 0.004)
    for command in "suspend", "resume":
        result = device.kerf(command, "a", status=None)
        if result.returncode:
            # It is just starting or ending, or it has made its context fail on purpose.
            assert re.search("no tenant|does not swap;|driver cannot copy", result.stderr)
            return False
    return True


def test_threads_in_captures_copies_and_graphs(device):
    job = device.job("a", "plain 4", "virtual 2", "links 100", env=STRICT)
    job.send("churn 3")
    moments = random.Random(1)
    for _ in range(40 if SANITIZER else 300):
        assert interrupt(device, moments), job.log()
    assert job.stop()[0] > 0
    job.finish()


@plain_only
def test_every_program(device):
    moments, count, programs = random.Random(2), 0, portable_programs()
    for number, program in enumerate(itertools.cycle(programs)):
        if count >= 700 and number >= len(programs):
            break
        job = device.start("--tenant", "a", "--swap", env=STRICT, program=[program])
        while job.process.poll() is None:
            count += interrupt(device, moments) and job.process.poll() is None
        assert job.process.returncode == 0, f"{program}\n{job.log()}"
