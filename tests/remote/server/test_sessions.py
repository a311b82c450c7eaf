"""How long a session lasts, and what its client is told of its end."""

import os
import re
import signal
import struct
import sys
from pathlib import Path

import pytest

from conditions import plain_only
from harness import KERF, ROOT, run
from hooked import MIB, OUT_OF_MEMORY
from serving import Server, eventually, has_ended

from . import kerf_protocol as wire
from .actors import (
    EXACT,
    TRANSPORTS,
    allocate,
    asking,
    clients,
    comes_to_be,
    go_on,
    holder,
    through,
)
from .kerf_protocol import Client, Refused
from .test_serve import connect

UNAVAILABLE = 46
RESUMING = wire.ACKS | wire.RESUME
# No timer ends a session, so whatever does is the thing under test.
PATIENT = "--reconnect", "28800"
# A client is then seen to be silent after a second.
WATCHFUL = "--reconnect", "4"


def witnesses(server):
    def is_ours(process):
        try:
            words = (process / "cmdline").read_text(errors="replace").split("\0")
        except OSError:
            return False
        return words[0].endswith("/kerf-witness") and words[1] == server.tcp

    return [process for process in Path("/proc").glob("[0-9]*") if is_ours(process)]


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_client_that_dies_frees_its_memory_without_a_wait(transport, how):
    with Server(*PATIENT, EXACT, env={"KERF_SOFT_MEMORY": "128M"}) as server:
        prefix = through(server, transport)
        with holder(prefix, 96) as client:
            assert allocate(prefix, 96)[0] == OUT_OF_MEMORY
            os.killpg(client.pid, how)
            assert has_ended(server.workers()[0])
        assert allocate(prefix, 96)[0] == 0


def test_a_client_that_is_killed_while_it_is_stopped_frees_its_memory_too():
    with Server(*WATCHFUL) as server, holder(through(server), 8) as client:
        client.send_signal(signal.SIGSTOP)
        server.logs("client 1 .*silent")
        client.kill()
        server.logs("client 1 .*ended: the client is gone")
        assert has_ended(server.workers()[0])


def test_a_witness_is_no_child_of_the_program_has_none_of_its_files_and_goes_with_it():
    with Server() as server, holder(through(server), 8) as client:
        assert eventually(lambda: len(witnesses(server)) == 1)
        [witness] = witnesses(server)
        assert f"PPid:\t{client.pid}\n" not in (witness / "status").read_text()
        assert os.listdir(witness / "fd") == ["0"]
        assert go_on(client) == (0, "")
        assert eventually(lambda: not witnesses(server))


@plain_only
def test_a_forked_child_neither_ends_its_parents_session_nor_keeps_it():
    script = (
        "import ctypes, os, signal, sys\n"
        "cuda, context = ctypes.CDLL('libcuda.so.1'), ctypes.c_void_p()\n"
        "cuda.cuInit(0)\n"
        "os.wait() if os.fork() else os._exit(0)\n"
        "print(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), flush=True)\n"
        "os.kill(os.getpid(), signal.SIGKILL) if os.fork() else os.closerange(1, 3)\n"
        "sys.stdin.read()"
    )
    reading, writing = os.pipe()
    with Server(*PATIENT) as server, open(reading) as stdin, open(writing, "w"):
        said = run(*through(server), sys.executable, "-c", script, stdin=stdin, status=-9)
        assert said.stdout == "0\n"
        assert has_ended(server.workers()[0])


def test_only_a_farewell_with_the_sessions_own_key_ends_it():
    with Server("--no-tls", *PATIENT) as server, connect(server, features=RESUMING) as client:

        def send(address, key_line):
            with Client(address) as stranger, pytest.raises(ConnectionError):
                stranger.send(wire.farewell(client.session, key_line))
                stranger.read(1)

        for key_line in None, server.keygen("bob").read_text():
            send(server.socket, key_line)
            send(("127.0.0.1", server.port), key_line)
        server.logs("a farewell with a wrong proof")
        client.succeed(wire.SYNC)
        send(("127.0.0.1", server.port), server.key.read_text())
        assert has_ended(server.workers()[0])


@pytest.mark.parametrize("transport", ["rings", "tcp"])
def test_a_stopped_client_keeps_its_session_for_8_hours(transport):
    with (
        Server(*WATCHFUL) as server,
        holder(through(server, transport), 8, env={"KERF_LINK_TIMEOUT": 5}) as client,
    ):
        client.send_signal(signal.SIGSTOP)
        server.logs("client 1 .*silent: it keeps its session for 28800 s")
        # Longer than either end waits for one that runs.
        assert comes_to_be(server, 1, "silent", idle=7)
        assert go_on(client) == (0, "")


def test_a_sleeping_client_comes_back_although_the_network_has_closed_its_connection():
    with Server("--no-tls", *WATCHFUL) as server, connect(server, features=RESUMING) as client:
        address = client.malloc(5)
        client.put(address, b"hello")
        assert comes_to_be(server, 1, "silent")
        client.socket.close()
        assert comes_to_be(server, 1, "disconnected", idle=6)
        client.resume(server.key.read_text())
        assert client.get(address, 5) == b"hello"


def test_a_running_client_that_hangs_up_without_a_witness_is_not_waited_for_that_long():
    with Server("--no-tls", *WATCHFUL) as server:
        # Each try that a busy machine holds up for a second counts as a sleeper.
        for number in range(1, 10):
            with connect(server, features=RESUMING):
                pass
            server.logs(f"client {number} .*connection lost")
            if eventually(lambda: "ended: no connection for 4 s" in server.log(), 15):
                break
        server.logs("ended: no connection for 4 s")


def test_a_refusal_of_memory_names_absent_clients_but_not_those_of_other_tenants():
    with Server(*WATCHFUL, EXACT, env={"KERF_SOFT_MEMORY": "128M"}) as server:
        alice, bob = through(server), through(server, key=server.keygen("bob"))
        with holder(alice, 96) as client:
            client.send_signal(signal.SIGSTOP)
            assert comes_to_be(server, 1, "silent")
            result, said = allocate(alice, 96)
            assert result == OUT_OF_MEMORY
            assert "client 1 of this tenant is absent" in said and "kerf kick" in said
            result, said = allocate(bob, 96)
            assert result == OUT_OF_MEMORY
            assert "other tenants have 1 absent" in said
            assert "alice" not in said and "client 1" not in said
            assert allocate(alice, 1) == (0, "")

            client.send_signal(signal.SIGCONT)
            assert eventually(lambda: "absent" not in allocate(alice, 96)[1])


def test_a_refusal_of_a_client_names_the_absent_one_that_has_its_place():
    flags = "--no-tls", "--max-per-tenant", "1", "--max-clients", "2", *WATCHFUL
    with Server(*flags) as server, connect(server, features=RESUMING):
        assert comes_to_be(server, 1, "silent")
        with pytest.raises(Refused, match="--max-per-tenant 1.*client 1 of this tenant is absent"):
            connect(server)
        full = pytest.raises(Refused, match="--max-clients 2.*other tenants have 1 absent")
        with connect(server, server.keygen("bob")), full:
            connect(server, server.keygen("carol"))


@pytest.mark.parametrize(
    "program",
    [
        pytest.param([sys.executable, ROOT / "tests/gpu/programs/nvml.py"], marks=plain_only),
        None,
    ],
    ids=["a monitor without nvmlShutdown", "kerf doctor"],
)
def test_a_clean_exit_says_goodbye(program):
    with Server(*PATIENT) as server:
        if program:
            run(*through(server), *program)
        else:
            run(KERF, "doctor", "--device", server.tcp, "--key", server.key)
        assert server.workers() and all(map(has_ended, server.workers()))
        assert eventually(lambda: not witnesses(server))
        causes = re.findall("ended: (.*)", server.log())
        assert causes == ["the client has finished"] * len(server.workers())


def kick(server):
    run(KERF, "kick", *asking(server), 1)


def revoke(server):
    server.key.unlink()


def stop(server):
    server.process.terminate()


@pytest.mark.parametrize(
    ("transport", "end", "cause"),
    [
        *((transport, kick, "kicked by the server's administrator") for transport in TRANSPORTS),
        ("tcp", revoke, "its key was revoked"),
        ("tcp", stop, "the server is shutting down"),
        ("rings", stop, "the server is shutting down"),
    ],
)
def test_a_client_is_told_why_it_was_ended(transport, end, cause):
    with Server("--drain", "0.1") as server, holder(through(server, transport), 8) as client:
        end(server)
        assert has_ended(server.workers()[0])
        result, said = go_on(client)
    assert result == UNAVAILABLE
    assert re.search(f"the session was ended: .*{cause}", said), said


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_client_that_was_silent_for_too_long_learns_so_when_it_wakes(transport):
    with Server("--grace", "4") as server, holder(through(server, transport), 8) as client:
        client.send_signal(signal.SIGSTOP)
        assert has_ended(server.workers()[0])
        result, said = go_on(client)
    assert result == UNAVAILABLE
    assert "the session was ended: the client was silent for 4 s" in said


@pytest.mark.parametrize(("end", "cause"), [(kick, "kicked"), (revoke, "its key was revoked")])
def test_a_client_that_was_away_learns_the_cause_when_it_tries_to_resume(end, cause):
    with Server("--no-tls") as server, connect(server, features=RESUMING) as client:
        key_line = server.key.read_text()
        client.socket.close()
        end(server)
        assert has_ended(server.workers()[0])
        with pytest.raises(Refused, match=f"the session was ended: .*{cause}"):
            client.resume(key_line)


@pytest.mark.parametrize("transport", ["rings", "tcp"])
def test_a_client_is_told_when_a_drain_begins_and_may_finish(transport):
    with Server("--drain", "600") as server, holder(through(server, transport), 8) as client:
        stop(server)
        assert "is shutting down, and ends this session in 600 s" in client.stderr.readline()
        assert "shutting down" in run(*through(server, transport), "true", status=125).stderr
        assert go_on(client)[0] == 0
        assert server.process.wait(60) == 0


def test_only_a_client_that_asked_for_them_gets_the_notices_of_its_session():
    def notices(client):
        with pytest.raises(ConnectionError):
            while True:
                if (frame := client.read_frame()).type == wire.NOTICE:
                    yield struct.unpack_from("<I", frame.payload)[0], frame.payload[4:]

    with (
        Server("--no-tls", "--drain", "0.25") as server,
        connect(server) as old,
        connect(server, features=wire.LIFECYCLE) as new,
    ):
        stop(server)
        assert not list(notices(old))
        draining, ended = notices(new)
        assert draining == (wire.DRAINING, struct.pack("<I", 250)) and ended[0] == wire.ENDED


def test_a_program_does_not_start_unless_each_server_would_admit_it(tmp_path):
    with Server() as server, Server("--max-clients", "1") as full, Client(full.socket) as taken:
        taken.malloc(MIB)
        started = tmp_path / "started"
        for device, key, cause in [
            (f"{server.unix}.not", server.key, "No such file"),
            (f"{server.tcp},{server.unix}.not", server.key, f"{server.unix}.not: No such file"),
            (server.tcp, full.key, "wrong key or unknown tenant"),
            (server.tcp, None, "TCP needs a key"),
            (full.tcp, full.key, "the server is full"),
        ]:
            flags = ["--device", device, *(["--key", key] if key else [])]
            said = run(KERF, "run", *flags, "touch", started, status=125).stderr
            assert "cannot connect to" in said and cause in said and not started.exists()
        run(*through(server), "touch", started)
        assert started.exists() and not server.workers() and not clients(server)
