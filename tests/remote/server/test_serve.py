"""kerf serve and kerf keygen, as an administrator meets them."""

import os
import re
import shutil
import signal
import socket
import stat
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from conditions import lacks, plain_only
from harness import BUILD, KERF, environment, run
from serving import Server, eventually, has_ended

from . import kerf_protocol as wire
from .kerf_protocol import Client, Refused

SQUARE = BUILD / "examples/client_square"
SQUARES = "1 4 9 16 25 36 49 64\n"
MIB = 1 << 20
OUT_OF_MEMORY = 2


def connect(server, key=None, features=0):
    with ExitStack() as unless_accepted:
        client = unless_accepted.enter_context(Client(("127.0.0.1", server.port)))
        client.hello((key or server.key).read_text(), features)
        unless_accepted.pop_all()
    return client


def test_keygen_makes_a_private_key_and_never_overwrites_one_by_accident(tmp_path):
    keygen = [KERF, "keygen", "alice", "--keys", tmp_path / "keys"]
    path = Path(run(*keygen).stdout.strip())
    key = path.read_text()
    assert re.fullmatch(r"kerf-key 1 alice [0-9a-f]{64}\n", key)
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    assert "--force" in run(*keygen, "--memory", "1G", status=125).stderr
    assert path.read_text() == key and os.listdir(path.parent) == ["alice.key"]
    run(*keygen, "--force")
    assert path.read_text() != key


@pytest.mark.parametrize("ending", ["", "/"])
def test_keygen_leaves_the_folders_above_the_keys_open(tmp_path, ending):
    keys = tmp_path / "etc/kerf/keys"
    run(KERF, "keygen", "alice", "--keys", f"{keys}{ending}", umask=0o077)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (keys, *keys.parents[:2])]
    assert modes == [0o700, 0o755, 0o755]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("keygen ../alice --keys k", "not a tenant's name"),
        ("keygen alice", "--keys DIR"),
        ("keygen alice --keys k --memory lots", "lots"),
        ("serve --device soft --listen tcp://127.0.0.1:0", "TCP needs --keys"),
        ("serve --device soft --listen unix:s --keys missing", "missing: No such file"),
        ("serve --device soft --listen 7450", "cannot listen on 7450: an address is"),
        ("serve --device soft --listen unix:missing/s", "unix:missing/s: No such file"),
        ("serve --listen unix:s --grace soon", "--grace: 'soon'"),
        ("serve --listen unix:s --reconnect 0", "--reconnect: '0'"),
        ("clients", "--server ADDRESS"),
        ("clients --server unix:missing", "cannot connect to unix:missing: No such file"),
        ("kick --server unix:s", "one client's number"),
        ("kick --server unix:s 1x", "'1x' is not a client's number"),
        ("top --key k", "need --server"),
        ("serve --listen unix:s --max-clients 0", "--max-clients: '0'"),
        ("serve --listen unix:s --device unix:t", "this machine's devices"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, message):
    assert message in run(KERF, *arguments.split(), cwd=tmp_path, status=125).stderr
    assert not os.listdir(tmp_path)


def test_the_socket_is_private_and_only_a_dead_one_is_replaced():
    with Server() as first:
        assert stat.S_IMODE(first.socket.stat().st_mode) == 0o600
        for taken in (first.socket, first.key):
            again = run(KERF, "serve", "--device=soft", f"--listen=unix:{taken}", status=125)
            assert "already in use" in again.stderr
        first.process.kill()
        first.process.wait()
        with Server("--listen", first.unix):
            assert run(SQUARE, first.unix).stdout == SQUARES
        assert not first.socket.exists()


def test_a_client_that_cannot_connect_says_where_and_why():
    with Server() as server, Server("--no-tls") as other:
        assert run(SQUARE, server.tcp, env={"KERF_KEY": server.key}).stdout == SQUARES
        for address, env, cause in [
            (f"{server.unix}.not", {}, "No such file"),
            (server.tcp, {}, "TCP needs a key"),
            (server.tcp, {"KERF_KEY": other.key}, "wrong key"),
            (server.tcp, {"KERF_KEY": server.folder / "log"}, "is not a key"),
            (server.tcp, {"KERF_KEY": server.key, "KERF_NO_TLS": 1}, "client runs with --no-tls"),
            (other.tcp, {"KERF_KEY": other.key}, "server runs with --no-tls"),
        ]:
            message = run(SQUARE, address, env=env, status=1).stderr
            assert f"cannot connect to {address}: " in message and cause in message


def test_a_tenants_clients_share_its_limit_under_the_servers_ceiling():
    with Server("--no-tls", "--memory", "32M", "--count-overhead=off") as server:
        small = server.keygen("small", "--memory", "8M")
        large = server.keygen("large", "--memory", "1G")
        with connect(server, small) as first, connect(server, small) as second:
            first.malloc(6 * MIB)
            assert second.try_malloc(4 * MIB).result == OUT_OF_MEMORY
            second.malloc(2 * MIB)
        for client in (connect(server, large), Client(server.socket)):
            with client:
                client.malloc(32 * MIB)
                assert client.try_malloc(MIB).result == OUT_OF_MEMORY

        (server.keys / "alice.limits").write_text("memory = lots\n")
        with pytest.raises(Refused, match="limits"):
            connect(server)
        server.logs("alice.limits, line 1")


def test_keys_are_added_and_revoked_without_a_restart():
    with Server("--no-tls") as server:
        bob = server.keygen("bob")
        copy = Path(shutil.copy(bob, server.folder))
        with connect(server) as alice, connect(server, bob) as revoked:
            bob.unlink()
            server.logs(r"\(bob\): ended: its key was revoked")
            with pytest.raises(ConnectionError):
                revoked.read(1)
            with pytest.raises(Refused, match="wrong key or unknown tenant"):
                connect(server, copy)
            alice.succeed(wire.SYNC)


@plain_only  # a sanitizer's shadow memory is too large to search
def test_no_key_is_in_a_worker_or_the_log():
    with Server("--no-tls") as server:
        keys = [server.key, server.keygen("bob")]
        with connect(server, keys[0]), connect(server, keys[1]):
            process = Path(f"/proc/{server.workers()[1]}")
            maps = re.findall(r"(?m)^(\w+)-(\w+) rw", (process / "maps").read_text())
            try:
                memory = (process / "mem").open("rb", buffering=0)
            except PermissionError:
                lacks("permission to read another process's memory")
            with memory:
                spans = [(int(start, 16), int(end, 16)) for start, end in maps]
                seen = [os.pread(memory.fileno(), end - start, start) for start, end in spans]
        assert any(b"client 2 (bob)" in content for content in seen)
        for digits in (key.read_text().split()[3] for key in keys):
            for content in [*seen, server.log().encode()]:
                assert bytes.fromhex(digits) not in content and digits.encode() not in content


def test_a_client_that_dies_or_goes_silent_loses_its_memory_after_the_grace_period():
    with Server("--no-tls", "--grace", "1.5", "--memory", "8M", "--count-overhead=off") as server:
        features = wire.ACKS | wire.RESUME
        with connect(server, features=features) as dead:
            dead.malloc(4 * MIB)
        with connect(server, features=features) as silent, connect(server) as heir:
            silent.malloc(4 * MIB)
            assert all(has_ended(pid) for pid in server.workers()[:2])
            heir.malloc(8 * MIB)
        server.logs("client 1 .*ended: no connection for 1.5 s")
        server.logs("client 2 .*ended: nothing heard for 1.5 s")


def test_sigterm_lets_clients_finish_and_resume_but_takes_no_new_ones():
    with Server("--no-tls") as server:
        with connect(server, features=wire.ACKS | wire.RESUME) as client:
            server.process.terminate()
            server.logs("draining")
            with pytest.raises(Refused, match="shutting down"):
                connect(server)
            client.resume(server.key.read_text())
            client.malloc(MIB)
            client.send(wire.frame(wire.BYE))
            assert server.process.wait(60) == 0
        assert not server.socket.exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_server(stop):
    with Server("--drain", "0.1") as server, Client(server.socket) as client:
        client.succeed(wire.SYNC)
        server.process.send_signal(stop)
        with pytest.raises(ConnectionError):
            client.read(1)


def test_clients_past_the_limits_are_refused():
    with Server("--no-tls", "--max-clients", "2", "--max-per-tenant", "1") as server:
        with connect(server), pytest.raises(Refused, match="--max-per-tenant 1"):
            connect(server)
        assert has_ended(server.workers()[0])
        with connect(server), connect(server, server.keygen("bob")), Client(server.socket) as third:
            assert third.call(wire.SYNC).status == -11


def test_stalled_handshakes_are_bounded_and_keep_nobody_out():
    with Server("--no-tls") as server, ExitStack() as stack:
        idle = stack.enter_context(Client(server.socket))
        idle.succeed(wire.SYNC)
        for _ in range(600):
            stalled = stack.enter_context(Client(("127.0.0.1", server.port)))
            stalled.send(wire.frame(wire.HELLO, bytes(124))[:40])
        with connect(server) as client:
            client.succeed(wire.SYNC)
        assert len(os.listdir(f"/proc/{server.process.pid}/fd")) < 540
        assert stalled.next_response()[1].status == -1
        server.logs("too many handshakes")
        server.logs("the handshake stalled")
        assert len(server.log().splitlines()) < 400
        idle.succeed(wire.SYNC)


def test_100_clients_at_once_and_a_killed_worker_or_client_disturbs_no_other():
    def arrive(number):
        client = connect(server) if number % 2 else Client(server.socket)
        address = client.malloc(4096)
        client.put(address, struct.pack("<I", number) * 1024)
        return client, address

    def kept_its_data(number):
        client, address = clients[number]
        with client:
            return client.get(address, 4096) == struct.pack("<I", number) * 1024

    # Fifty workers of one tenant are large under a sanitizer.
    with Server("--no-tls", "--host-memory=0") as server, ThreadPoolExecutor(100) as pool:
        victim, _ = arrive(0)
        clients = list(pool.map(arrive, range(100)))
        os.kill(server.workers()[0], signal.SIGKILL)
        server.logs("client 1 .*its worker died")
        with victim, pytest.raises(ConnectionError):
            victim.read(1)
        # Reset in the middle of a request, as a killed process's socket is.
        with connect(server) as killed:
            killed.send(wire.request(wire.MEMCPY, bytes(MIB))[:1000])
            killed.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert has_ended(server.workers()[-1])
        assert all(pool.map(kept_its_data, range(100)))
        assert len(set(server.workers())) == 102


def test_an_idle_server_and_worker_never_wake():
    def wakeups():
        pids = [server.process.pid, *server.workers()]
        files = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/status")]
        return [re.findall(r"ctxt_switches:\s*(\d+)", file.read_text()) for file in files]

    def stays_asleep():
        before = wakeups()
        return not eventually(lambda: wakeups() != before, 0.3)

    with Server() as server, Client(server.socket) as client:
        client.succeed(wire.SYNC)
        assert eventually(stays_asleep, 20)


def test_a_key_that_others_can_read_is_refused_on_both_sides():
    with Server("--no-tls") as server:
        server.key.chmod(0o644)
        message = run(SQUARE, server.tcp, env={"KERF_KEY": server.key}, status=1).stderr
        assert "others can read or change the key" in message
        with pytest.raises(Refused):
            connect(server)
        server.logs("as tenant 'alice': others can read")
        with Server("--keys", server.keys) as restarted:
            restarted.logs("tenant 'alice' cannot connect: others can read")


def test_a_service_manager_passes_the_socket_and_hears_of_readiness(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    passed, manager = (
        socket.socket(socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM),
    )
    with passed, manager:
        passed.bind("gpu")
        passed.listen()
        manager.bind("manager")
        manager.settimeout(60)
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" serve --device soft 3<&0 </dev/null'
        env = environment({"NOTIFY_SOCKET": "manager"})
        with subprocess.Popen(["sh", "-c", script, KERF], stdin=passed, env=env) as server:
            try:
                assert manager.recv(100) == b"READY=1"
                assert run(SQUARE, "unix:gpu").stdout == SQUARES
            finally:
                server.terminate()
            assert manager.recv(100) == b"STOPPING=1"
    assert server.returncode == 0 and Path("gpu").exists()
