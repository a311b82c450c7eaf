"""A tenant's limit on the server's own memory."""

import itertools
import os
import re
import struct
from pathlib import Path

import pytest

from conditions import needs
from harness import BUILD, KERF, run
from serving import Server, eventually, has_ended

from . import kerf_protocol as wire
from .kerf_protocol import Client, Refused

SCENARIOS = BUILD / "testbin/client_scenarios"
MIB = 1 << 20
OUT_OF_MEMORY = 2
HEAD = b".version 8.0\n.target sm_80\n.address_size 64\n"
handles = itertools.count(4096)


def connect(server, key):
    client = Client(("127.0.0.1", server.port))
    try:
        return client.hello(key.read_text())
    except Refused:
        client.socket.close()
        raise


def load(client, kernels=2000):
    ptx = HEAD + b"".join(b".entry k%d(){ret;}\n" % number for number in range(kernels))
    parameters = struct.pack("<QQII", 0, next(handles), 0, len(ptx)) + ptx
    return client.call(wire.LOAD_MODULE, parameters).result


def fill(client):
    result = next(filter(None, (load(client) for _ in range(1000))), None)
    assert result == OUT_OF_MEMORY


def held(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def test_each_way_to_hold_memory_ends_in_an_error_that_names_the_limit():
    with Server("--host-memory", "96M") as server:
        said = run(KERF, "run", "--device", server.unix, "--", SCENARIOS, "room").stderr
        assert "may hold 96 MiB of the server's own memory (host-memory)" in said.replace(".0", "")


def test_the_event_past_the_handle_limit_fails_itself():
    with Server("--host-memory", "0") as server:
        said = run(KERF, "run", "--device", server.unix, "--", SCENARIOS, "handles").stderr
        assert "may hold 1048576 handles" in said


def test_a_tenants_workers_share_the_limit_and_other_tenants_go_on():
    with Server("--no-tls") as server:
        bob = server.keygen("bob", "--host-memory", "64M")
        with connect(server, bob) as second, connect(server, server.key) as alice:
            assert load(second) == 0
            with connect(server, bob) as first:
                fill(first)
                fill(second)
                workers = server.workers()[::2]
                assert 56 * MIB < sum(map(held, workers)) < 72 * MIB
                second.succeed(wire.SYNC)
                assert load(alice) == 0
            assert has_ended(workers[1])
            with connect(server, bob):
                assert load(second) == 0


def test_a_tenant_with_no_room_gets_no_further_client():
    with Server("--no-tls", "--host-memory", "64M") as server, connect(server, server.key) as first:
        fill(first)
        (server.keys / "alice.limits").write_text("host-memory = 48M\n")
        with pytest.raises(Refused, match="all of its host-memory, 48"):
            connect(server, server.key)


def test_a_changed_limit_reaches_running_clients():
    with (
        Server("--no-tls") as server,
        connect(server, server.keygen("bob", "--host-memory", "32M")) as client,
    ):
        fill(client)
        run(KERF, "set", "bob", "--keys", server.keys, "--host-memory", "64M")
        assert eventually(lambda: load(client) == 0)
        fill(client)
        assert 56 * MIB < held(server.workers()[0]) < 72 * MIB


@pytest.mark.parametrize("way", ["flag", "variable"])
def test_the_servers_limit_is_a_ceiling(way):
    flags, env = (["--host-memory=32M"], {}) if way == "flag" else ([], {"KERF_HOST_MEMORY": "32M"})
    with (
        Server("--no-tls", *flags, env=env) as server,
        connect(server, server.keygen("bob", "--host-memory", "0")) as client,
    ):
        fill(client)
        assert held(server.workers()[0]) < 40 * MIB


@needs(os.geteuid() == 0, "root")
def test_the_limit_holds_for_a_user_in_many_groups():
    groups = ",".join(map(str, range(50000, 52000)))
    flags = "--no-tls", "--host-memory=32M", "--worker-user=0"
    with (
        Server(*flags, prefix=("setpriv", f"--groups={groups}")) as server,
        connect(server, server.key) as client,
    ):
        fill(client)
        assert held(server.workers()[0]) < 40 * MIB


def test_a_worker_that_runs_away_inside_one_call_is_ended():
    with Server("--no-tls", "--host-memory", "12M") as server:
        with connect(server, server.key) as client, pytest.raises(ConnectionError):
            load(client, kernels=150000)
        server.logs("ended: it went on growing at twice its tenant's host-memory")


def test_by_default_a_tenant_has_at_most_a_quarter_and_its_workers_die_first():
    whole = int(re.search(r"MemTotal:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) << 10
    with Server() as server, Client(server.socket) as client:
        client.succeed(wire.SYNC)
        assert Path(f"/proc/{server.workers()[0]}/oom_score_adj").read_text() == "1000\n"
        descriptors = Path(f"/proc/{server.process.pid}/fd").iterdir()
        (budget,) = (each for each in descriptors if "host-budget" in str(each.readlink()))
        assert 0 < struct.unpack_from("<Q", budget.read_bytes())[0] <= whole // 4


def test_a_running_tenant_keeps_its_limit_and_a_bad_value_is_named():
    assert "--keys DIR" in run(KERF, "set", "bob", "--host-memory=1G", status=125).stderr
    assert "--host-memory: cannot" in run(KERF, "serve", "--host-memory=lots", status=125).stderr
