import json
import sys
from pathlib import Path

import pytest

from harness import KERF, run
from serving import Server

PROGRAM = sys.executable, Path(__file__).with_name("read_log.py")


@pytest.fixture(scope="module", params=["soft", "server"])
def kerf_run(request):
    if request.param == "soft":
        yield KERF, "run", "--device", "soft"
        return
    with Server() as server:
        yield KERF, "run", "--device", server.unix, "--stats"


def test_the_log_has_the_drivers_messages_and_no_figures(kerf_run):
    ran = run(*kerf_run, *PROGRAM, 2)
    heard, dump = json.loads(ran.stdout)
    said = [line for line in ran.stderr.splitlines(keepends=True) if "stats: " not in line]
    assert len(said) == 2
    assert heard == said
    assert dump == "".join(said)


def test_a_full_log_drops_its_oldest_messages_and_says_so(kerf_run):
    heard, dump = json.loads(run(*kerf_run, *PROGRAM, 600).stdout)
    head, *kept = dump.splitlines(keepends=True)
    assert len(heard) == 600
    assert head == "Earlier messages are left out.\n"
    assert kept == heard[-len(kept) :]
    assert len(dump) > 25000
