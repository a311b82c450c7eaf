"""Questions to a server as docs/protocol.md describes them, with wrong ones and wrong answers."""

import json
import random
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from harness import KERF, run
from serving import Server, eventually

from . import kerf_protocol as wire
from .actors import EXACT, asking, clients
from .kerf_protocol import Client, Refused
from .test_serve import MIB, connect

ENTRY, HOLDING = struct.Struct("<IQQQII64s64sQII256s"), struct.Struct("<48sQ")


def ask(server, kind, subject=0, key=None):
    with Client(("127.0.0.1", server.port)) as asker:
        return asker.ask(kind, subject, (key or server.key).read_text())


def test_each_question_has_the_answer_that_is_specified():
    with Server("--no-tls", EXACT) as server, connect(server, features=wire.LIFECYCLE) as client:
        client.introduce(b"./train --fast", pid=77, pid_space=5)
        client.malloc(2 * MIB)
        ask(server, wire.ASK_ADMISSION)

        data = ask(server, wire.ASK_CLIENTS).data
        fields = [f.rstrip(b"\0") if isinstance(f, bytes) else f for f in ENTRY.unpack_from(data)]
        size, number, age, idle, link, holdings, tenant, address, *introduction = fields
        assert (size, number, link, holdings, tenant) == (len(data) - 4, 1, 0, 1, b"alice")
        assert age >= idle and address.decode() == "{}:{}".format(*client.socket.getsockname())
        assert introduction == [5, 77, 0, b"./train --fast"]
        assert HOLDING.unpack(data[ENTRY.size :])[1] == 2 * MIB

        assert json.loads(ask(server, wire.ASK_TOP).data)["tenants"][0]["name"] == "alice"
        with pytest.raises(Refused, match="no client 2"):
            ask(server, wire.ASK_KICK, 2)
        assert ask(server, wire.ASK_KICK, 1) == (0, 0, b"")
        assert ask(server, wire.ASK_CLIENTS) == (0, 0, b"")
        assert len(server.workers()) == 1


def test_a_question_needs_a_key_that_the_server_knows():
    with Server("--no-tls") as server, Server() as other, connect(server):
        for kind in range(1, 5):
            with pytest.raises(Refused, match="wrong key"):
                ask(server, kind, 1, other.key)
        assert list(clients(server)) == [1]


def test_random_questions_and_farewells_end_no_other_tenants_session():
    chance = random.Random(15)
    with Server("--no-tls") as server, connect(server, server.keygen("bob")) as bystander:
        for _ in range(200):
            question = struct.pack("<IIQ", chance.randrange(7), *chance.choices([0, 1, 255], k=2))
            question = (question + chance.randbytes(8))[: chance.choice([0, 15, 16, 16, 24])]
            features = wire.INQUIRY | chance.getrandbits(32) & ~wire.TLS
            with Client(("127.0.0.1", server.port)) as stranger, suppress(Refused, ConnectionError):
                if chance.random() < 0.3:
                    said = bystander.session + chance.randbytes(48)
                    stranger.send(wire.frame(wire.FAREWELL, said[: chance.randrange(65)]))
                else:
                    stranger.negotiate(server.key.read_text(), features, question=question)
                assert b"bob" not in stranger.read_frame().payload
        bystander.succeed(wire.SYNC)
        assert len(server.workers()) == 1


def test_askers_that_stall_are_bounded_and_keep_only_their_own_tenant_waiting():
    question = struct.pack("<IIQ", wire.ASK_CLIENTS, 0, 0)
    with Server() as server:
        with ExitStack() as stack, pytest.raises(Refused, match="too many questions"):
            for _ in range(200):
                stalled = stack.enter_context(Client(("127.0.0.1", server.port)))
                try:
                    features = wire.INQUIRY | wire.TLS
                    stalled.negotiate(server.key.read_text(), features, question=question)
                except Refused:
                    assert clients(server) == clients(server, server.keygen("bob")) == {}
                    raise
        again = KERF, "clients", *asking(server, server.key)
        assert eventually(lambda: run(*again, status=None).returncode == 0)


@contextmanager
def stand_in(folder, features, answer=b""):
    """Accepts one connection on a Unix socket with these features, and sends `answer`."""

    def serve():
        with listener.accept()[0] as connection:
            connection.recv(512)
            accept = wire.frame(wire.ACCEPT, struct.pack("<II48x", 1, features))
            connection.sendall(accept + answer)

    with socket.socket(socket.AF_UNIX) as listener:
        (folder / "s").unlink(missing_ok=True)
        listener.bind("s")
        listener.listen()
        listener.settimeout(60)
        thread = threading.Thread(target=serve)
        thread.start()
        yield "unix:s"
        thread.join()


def test_a_server_without_inquiries_still_starts_programs_and_is_called_too_old(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with stand_in(tmp_path, 0) as address:
        assert run(KERF, "run", "--device", address, "echo", "ran").stdout == "ran\n"
    for words in "clients", "top", "kick 1":
        with stand_in(tmp_path, 0) as address:
            assert "too old" in run(KERF, *words.split(), "--server", address, status=125).stderr


def answer(data, status=0):
    return wire.frame(wire.RESPONSE, struct.pack("<iII", status, 0, len(data)) + data)


@pytest.mark.parametrize("command", ["clients", "top"])
@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (b"", "no answer"),
        (answer(b"{}")[:-1] + b"!", "no answer"),
        (answer(b"\xff" * 500), "malformed"),
        (answer(b"\x1b[2J", -11), "refused: ?[2J"),
    ],
    ids=["none", "damaged", "nonsense", "controls"],
)
def test_a_bad_answer_is_an_error(tmp_path, monkeypatch, command, sent, message):
    monkeypatch.chdir(tmp_path)
    with stand_in(tmp_path, wire.INQUIRY, sent) as address:
        said = run(KERF, command, "--server", address, status=125)
    assert message in said.stderr and not said.stdout
