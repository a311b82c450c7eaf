import re
import sys
from pathlib import Path

import pytest

from conditions import lacks, plain_only
from harness import BUILD, KERF, TOOLKIT, run
from serving import Server

CALLS = BUILD / "testbin/sparse_calls"
PASSED = "[  PASSED  ] 20 test(s)."
FAULTS = {
    "index": ("has the index 1000 where only", 700),
    "offset": ("has the offset", 700),
    "pointer": ("array of values, 9 elements at", 700),
    "unserved": ("cusparseSgtsv2 is not supported", 719),
}


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


@pytest.mark.parametrize("command", ["run", "check"])
def test_results_are_right_on_the_software_device(command):
    assert PASSED in run(KERF, command, "--device", "soft", CALLS).stderr


def test_a_boost_is_served_on_the_software_device():
    assert "PASSED" in run(KERF, "run", "--device", "soft", CALLS, "local").stderr


def test_results_are_right_through_a_server(server):
    assert PASSED in run(KERF, "run", "--device", server.unix, CALLS).stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_and_fails_the_context(fault, server):
    message, error = FAULTS[fault]
    here, there = (
        run(KERF, "run", "--device", device, CALLS, "misbehave", fault)
        for device in ("soft", server.unix)
    )
    assert message in here.stderr
    assert here.stdout == there.stdout == f"error {error}\n"


def test_a_repeated_product_costs_no_round_trip(server):
    command = KERF, "run", "--device", server.unix, "--stats", CALLS, "steps"
    few, many = (re.search(r"(\d+) round trips", run(*command, n).stderr)[1] for n in (1, 50))
    assert few == many


@plain_only
def test_descriptors_take_and_refuse_what_nvidias_do():
    """NVIDIA's library makes descriptors without a GPU."""
    theirs = TOOLKIT / "lib64/libcusparse.so.12"
    if not theirs.exists():
        lacks("NVIDIA's libcusparse.so.12")
    script = sys.executable, Path(__file__).with_name("descriptors.py")
    ours = BUILD / "lib/kerf/soft/libcusparse.so.12"
    answers = [run(*script, library).stdout.splitlines() for library in (ours, theirs)]
    assert len(answers[0]) > 500
    assert answers[0] == answers[1]
