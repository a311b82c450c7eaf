import json
import sys
from pathlib import Path

import pytest

from harness import KERF, run
from serving import Server

PROGRAM = sys.executable, Path(__file__).with_name("read_log.py")
MISUSE = sys.executable, Path(__file__).with_name("misuse_log.py")
NOT_PERMITTED = 800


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


def test_a_callback_may_use_the_log_and_is_refused_the_device(kerf_run):
    assert run(*kerf_run, *MISUSE, "call").stdout == f"{NOT_PERMITTED} 0\n"


def test_a_callback_may_exit(kerf_run):
    run(*kerf_run, *MISUSE, "exit", env={"KERF_SOFT_STRICT": 1}, status=7)


def test_a_callback_may_exit_when_its_server_goes():
    with Server() as server:
        run(KERF, "run", "--device", server.unix, *MISUSE, "lost", server.process.pid, status=7)


def test_a_message_that_is_printed_after_the_interpreter_has_ended_reaches_no_callback():
    with Server() as server:
        run(KERF, "run", "--device", server.unix, *MISUSE, "late")


def test_the_runtime_gives_the_log_where_the_driver_cannot_start():
    program = "env", "KERF_SOFT_DEVICES=many", sys.executable
    ran = run(KERF, "run", "--device", "soft", *program, Path(__file__).with_name("runtime_log.py"))
    assert "KERF_SOFT_DEVICES is 'many'" in ran.stderr
    assert ran.stdout == 2 * ran.stderr
