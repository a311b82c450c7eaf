"""kerf clients, kerf kick, kerf top --server, and NVML's list of a tenant's processes."""

import json
import re
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from conditions import plain_only
from harness import KERF, REMOTE, ROOT, run
from hooked import ACTOR, MIB
from serving import Server, eventually

from . import kerf_protocol as wire
from .actors import EXACT, allocate, asking, clients, go_on, holder, through
from .kerf_protocol import Client
from .test_serve import connect

FOREIGN_PIDS = 1 << 22
MONITOR = sys.executable, ROOT / "tests/gpu/programs/nvml.py"


@pytest.fixture(scope="module")
def busy():
    """Clients 1 and 2 are alice's, 3 is bob's, and 4 came by the Unix socket."""
    with Server(EXACT, env={"KERF_SOFT_DEVICES": 2}) as server, ExitStack() as stack:
        bob = server.keygen("bob", "--memory", "64M")
        prefixes = [*[through(server)] * 2, through(server, key=bob), through(server, "rings")]
        holders = [stack.enter_context(holder(p, 8 * n)) for n, p in enumerate(prefixes, 1)]
        yield SimpleNamespace(server=server, bob=bob, pids=[each.pid for each in holders])


def test_the_unix_socket_shows_every_client(busy):
    listed = clients(busy.server)
    assert [(n, c["tenant"], c["pid"], c["memory"], c["link"]) for n, c in listed.items()] == [
        (n, tenant, busy.pids[n - 1], 8 * n * MIB, "connected")
        for n, tenant in enumerate(["alice", "alice", "bob", None], 1)
    ]
    first = listed[1]
    assert re.fullmatch(r"127\.0\.0\.1:\d+", first["address"])
    assert first["command"].startswith(f"{ACTOR} device") and not first["monitor"]
    assert first["age_seconds"] > listed[4]["age_seconds"] >= listed[4]["idle_seconds"]
    assert [(d["uuid"][:4], d["memory"]) for d in first["devices"]] == [("GPU-", 8 * MIB)]

    head, *rows = run(KERF, "clients", *asking(busy.server)).stdout.splitlines()
    assert " ".join(head.split()) == "CLIENT TENANT ADDRESS AGE IDLE MEMORY LINK PID COMMAND"
    assert len(rows) == 4
    assert re.match(r" +3 +bob +127\S+( +\d:\d\d:\d\d){2} +24\.0 MiB +connected +\d+ +/", rows[2])


def test_a_key_shows_only_its_own_tenants_clients(busy):
    assert list(clients(busy.server, busy.server.key)) == [1, 2]
    assert list(clients(busy.server, busy.bob)) == [3]
    assert not clients(busy.server, busy.server.keygen("carol"))
    by_variable = run(KERF, "clients", "--server", busy.server.tcp, env={"KERF_KEY": busy.bob})
    assert len(by_variable.stdout.splitlines()) == 2
    assert "needs a key" in run(KERF, "clients", "--server", busy.server.tcp, status=125).stderr


def test_another_tenants_client_cannot_be_kicked_or_told_from_none(busy):
    for number in 1, 4, 99:
        said = run(KERF, "kick", *asking(busy.server, busy.bob), number, status=125).stderr
        assert f"there is no client {number} of this tenant" in said
    assert list(clients(busy.server)) == [1, 2, 3, 4]


def test_top_shows_the_same_clients_from_afar(busy):
    def top(key=None):
        view = json.loads(run(KERF, "top", *asking(busy.server, key), "--json").stdout)
        return {tenant["name"]: tenant["devices"][0] for tenant in view["tenants"]}

    def processes(device):
        return sorted((p["client"], p["pid"], p["memory"] // MIB) for p in device["processes"])

    everybody = top()
    assert sorted(row for device in everybody.values() for row in processes(device)) == [
        (n, pid, 8 * n) for n, pid in enumerate(busy.pids, 1)
    ]
    assert everybody["alice"]["memory"]["used"] == 24 * MIB
    [(name, device)] = top(busy.bob).items()
    assert (name, device["memory"]["limit"]) == ("bob", 64 * MIB)
    assert processes(device) == [(3, busy.pids[2], 24)]

    text = run(KERF, "top", *asking(busy.server, busy.bob), "--once").stdout
    assert re.search(rf"pid {busy.pids[2]} +hook_actor +24\.0 MiB .* client 3", text)
    assert "24.0 MiB / 64.0 MiB" in text and "alice" not in text
    assert "No such file" in run(KERF, "top", "--server", "unix:/missing", status=125).stderr


@plain_only
def test_nvml_lists_the_tenants_processes_on_their_device(busy):
    def listed(*prefix, env=None):
        devices = json.loads(run(*prefix, *MONITOR, env=env).stdout)
        return [device["processes"] for device in devices]

    server = busy.server
    assert listed(*through(server)) == [busy.pids[:2], []]
    assert listed(*through(server, "rings")) == [busy.pids[3:], []]
    without_hook = {"KERF_DEVICE": server.tcp, "KERF_KEY": busy.bob, "LD_LIBRARY_PATH": REMOTE}
    assert listed(env=without_hook) == [[busy.pids[2]], []]


@plain_only
def test_nvml_never_gives_a_process_of_another_machine_a_local_id():
    with Server("--no-tls") as server, connect(server, features=wire.LIFECYCLE) as client:
        client.introduce(b"train", pid=1, pid_space=12345)
        client.malloc(MIB)
        [device] = json.loads(run(*through(server), *MONITOR, env={"KERF_NO_TLS": 1}).stdout)
        assert device["processes"] == [FOREIGN_PIDS + 1]


def test_a_kick_returns_when_the_memory_is_free_and_ends_nobody_else():
    with (
        Server(EXACT, "--memory", "32M") as server,
        holder(through(server), 24) as kicked,
        holder(through(server), 2) as other,
    ):
        assert run(KERF, "kick", *asking(server, server.key), 1).stdout == ""
        assert list(clients(server)) == [2]
        assert allocate(through(server), 24)[0] == 0
        assert "it was kicked by its own tenant" in go_on(kicked)[1]
        assert go_on(other) == (0, "")
        server.logs(r"client 1 \(alice\): kerf kick came from 127.0.0.1")


def test_a_client_that_says_nothing_of_itself_is_listed_and_can_be_kicked():
    with (
        Server("--no-tls", EXACT) as server,
        connect(server) as old,
        Client(server.socket) as plain,
    ):
        for number, client in enumerate((old, plain), 1):
            client.malloc(2 * MIB)
            listed = clients(server)[number]
            assert (listed["pid"], listed["command"], listed["memory"]) == (None, None, 2 * MIB)
            run(KERF, "kick", *asking(server), number)
            with pytest.raises(ConnectionError):
                client.read(1)


def test_idle_time_starts_again_with_each_request():
    def busy_for():
        listed = clients(server)[1]
        return listed["age_seconds"] - listed["idle_seconds"]

    with Server() as server, Client(server.socket) as client:
        client.succeed(wire.SYNC)
        assert eventually(lambda: clients(server)[1]["idle_seconds"] > 0.5, pause=0.2)
        age = clients(server)[1]["age_seconds"]
        assert busy_for() < age - 0.4
        client.succeed(wire.SYNC)
        assert eventually(lambda: busy_for() > age - 0.01, pause=0.2)


@pytest.mark.parametrize(
    "command",
    [b"a\x1b[2J\r\n\x07\x7f", b"a\xc2\x9b2J", b"a\x9b\xff\xc2", b"a" + b"\x1b" * 100_000],
    ids=["controls", "controls in UTF-8", "no UTF-8", "long"],
)
def test_a_command_line_with_control_characters_stays_text(command):
    with Server("--no-tls") as server, connect(server, features=wire.LIFECYCLE) as client:
        client.introduce(command, pid=7)
        client.malloc(MIB)
        shown = [
            run(KERF, *words.split(), *asking(server), env={"LC_ALL": "C.UTF-8"}).stdout
            for words in ("clients", "clients --json", "top --once", "top --json")
        ]
        assert all(re.fullmatch(r"[ -~\n\u2588\u2591]*", text) for text in shown), shown
        assert len(shown[0].splitlines()) == 2 and re.search(r" 7  a\\x(1b|c2|9b)", shown[0])
        assert json.loads(shown[1])["clients"][0]["command"].startswith("a")
        assert "\x1b" not in server.log()
