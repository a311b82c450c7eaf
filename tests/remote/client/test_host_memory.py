"""Host memory through a server: shared, and mirrored with and without write tracking."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conditions import only_if, plain_only
from harness import BUILD, KERF, SANITIZER, environment, run
from serving import Server, eventually, has_ended

SCENARIOS = BUILD / "testbin/client_scenarios"
RANDOM = BUILD / "testbin/client_random_program"
# For a long run, such as RANDOM_PROGRAMS=2000.
PROGRAMS = int(os.environ.get("RANDOM_PROGRAMS", 4 if SANITIZER else 12))


@pytest.fixture(scope="module", params=["shared", "tracked", "compared"])
def way(request):
    env = {"KERF_NO_WRITE_TRACKING": int(request.param == "compared")}
    with Server(env=env | {"KERF_SOFT_DEVICES": 2}) as server:
        address = server.unix if request.param == "shared" else server.tcp
        server.through = [KERF, "run", "--device", address, "--key", server.key, "--"]
        server.client_env = env
        yield server


@pytest.mark.parametrize("group", ["copies", "coherence", "graphs", "reach", "gates", "host_pools"])
def test_scenarios_hold(way, group):
    run(*way.through, SCENARIOS, group, env=way.client_env)


@plain_only
@pytest.mark.parametrize("group", ["reach", "gates", "host_pools"])
def test_the_scenarios_hold_on_a_local_device_too(group):
    run(KERF, "run", "--device", "soft", "--", SCENARIOS, group)


@plain_only
def test_a_lost_update_is_an_error_with_a_message(way):
    said = run(*way.through, SCENARIOS, "races", env=way.client_env).stderr
    assert "wrote the same bytes" in said


# TSan cannot see the order that a polled flag gives by way of another process.
@only_if(SANITIZER != "thread")
def test_random_programs_give_what_they_give_locally(way):
    for seed in range(PROGRAMS):
        local = run(KERF, "run", "--device", "soft", "--", RANDOM, seed).stdout
        assert local.count("\n") > 50
        assert run(*way.through, RANDOM, seed, env=way.client_env).stdout == local, f"seed {seed}"


@plain_only
def test_a_client_that_shrinks_unmaps_or_scribbles_on_shared_pages_harms_only_itself():
    with Server() as server:
        through = KERF, "run", "--device", server.unix, "--"
        done = run(*through, sys.executable, Path(__file__).with_name("vandal.py")).stdout
        assert done == "not shrunk\nunmapped\nscribbled\n"
        assert has_ended(server.workers()[-1])
        run(*through, SCENARIOS, "copies")


def watcher_wakings(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    (task,) = (each for each in tasks if (each / "comm").read_text() == "kerf-mirrors\n")
    return re.findall(r"ctxt_switches:\s*(\d+)", (task / "status").read_text())


@plain_only
def test_both_ends_come_to_rest_beside_mirrors(way):
    def is_at_rest(pid):
        before = watcher_wakings(pid)
        time.sleep(0.3)
        return watcher_wakings(pid) == before

    with subprocess.Popen(
        [str(word) for word in (*way.through, SCENARIOS, "rest")],
        env=environment(way.client_env),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as client:
        assert "resting\n" in client.stdout
        assert eventually(lambda: is_at_rest(way.workers()[-1]) and is_at_rest(client.pid))
        client.communicate()
    assert client.returncode == 0
