"""The server against docs/protocol.md, through a client that shares no code with it."""

import os
import random
import re
import socket
import struct
from contextlib import suppress

import pytest

from harness import ROOT
from serving import Server

from . import kerf_protocol as wire
from .kerf_protocol import Client, Refused

INCREMENT = b""".version 7.0
.target sm_75
.address_size 64
.visible .entry increment(.param .u64 counter) {
  .reg .u64 %at;
  ld.param.u64 %at, [counter];
  red.add.u32 [%at], 1;
  ret;
}\0"""


@pytest.fixture(scope="module")
def server():
    with Server("--no-tls") as running:
        yield running


def over_tcp(server):
    return Client(("127.0.0.1", server.port))


def counter_and_launch(client):
    counter = client.malloc(4)
    client.put(counter, bytes(4))
    kernel = client.load(INCREMENT, b"increment")
    return counter, (wire.LAUNCH, wire.launch_params(kernel, 1, struct.pack("<Q", counter)))


def test_the_example_frame_on_the_page_is_right():
    page = (ROOT / "docs/protocol.md").read_text()
    example = bytes.fromhex(re.search(r"```\n(52 55[^`]*)```", page)[1])
    assert example == wire.request(wire.SYNC, id=7, timestamp=0)


def test_the_plain_dialect_needs_no_handshake(server):
    data = os.urandom(3 << 20)
    with Client(server.socket) as client:
        first, second = client.malloc(len(data)), client.malloc(len(data))
        client.put(first, data)
        client.succeed(wire.MEMCPY, wire.copy_params(3, second, first, len(data)))
        client.succeed(wire.SYNC)
        assert client.get(second, len(data)) == data
        client.free(first)


def test_a_payload_of_exactly_16_mib_is_accepted(server):
    data = os.urandom((16 << 20) - 36)
    with Client(server.socket) as client:
        address = client.malloc(len(data))
        client.put(address, data)
        assert client.get(address, len(data)) == data


def test_plain_requests_are_answered_in_order_even_after_a_half_close(server):
    requests = [wire.request(wire.SYNC, id=id) for id in range(50)]
    requests[20] = wire.frame(77, id=20)
    requests[21] = wire.request(wire.LAUNCH, id=21)
    requests[22] = wire.frame(wire.SYNC, b"\5\0", id=22)
    requests[23] = wire.request(wire.MALLOC, b"short", id=23)
    with Client(server.socket) as client:
        for byte in requests[0]:
            client.send(bytes([byte]))
        client.send(b"".join(requests[1:])[:-1])
        client.socket.shutdown(socket.SHUT_WR)
        answers = [client.next_response() for _ in requests]
    assert [id for id, _ in answers] == list(range(50))
    faults = {id: answer.status for id, answer in answers if answer.status}
    assert faults == {20: -6, 21: -6, 22: -7, 23: -7, 49: -1}


def test_copies_reach_only_the_clients_own_memory(server):
    with Client(server.socket) as owner, Client(server.socket) as other:
        address = owner.malloc(4096)
        owner.put(address, b"secret")
        for client, params in [
            (other, wire.copy_params(2, 0, address, 6)),
            (owner, wire.copy_params(2, 0, address, 1 << 23)),
            (owner, wire.copy_params(2, 0, address, 1 << 63)),
            (owner, wire.copy_params(0, address, address, 6)),
            (owner, wire.copy_params(1, address, 0, 100) + b"too few"),
        ]:
            answer = client.call(wire.MEMCPY, params)
            assert (answer.status or answer.result) and not answer.data
        assert owner.get(address, 6) == b"secret"


def test_fresh_memory_shows_nothing_of_an_earlier_client(server):
    for _ in range(2):
        with Client(server.socket) as client:
            address = client.malloc(1 << 20)
            assert not any(client.get(address, 1 << 20))
            client.put(address, b"\xff" * (1 << 20))


@pytest.mark.parametrize("first", [True, False], ids=["first frame", "later frame"])
@pytest.mark.parametrize(
    ("offset", "status", "cause"),
    [(0, -2, "magic"), (4, -3, "version"), (35, -4, "checksum"), (27, -5, "too large")],
)
def test_a_damaged_frame_is_refused_and_logged(server, first, offset, status, cause):
    damaged = bytearray(wire.request(wire.SYNC, id=9))
    damaged[offset] ^= 0x40
    logged = server.log().count(cause)
    with Client(server.socket) as client:
        if not first:
            client.succeed(wire.SYNC)
        client.send(damaged)
        id, answer = client.next_response()
        assert (id, answer.status) == (9, status)
        with pytest.raises(ConnectionResetError):
            client.read(1)
    assert server.log().count(cause) == logged + 1


def test_a_key_opens_a_session_with_batches_and_kernels(server):
    with over_tcp(server) as client:
        client.hello(server.key.read_text(), features=0xFF00 | wire.RESUME, versions=(1, 9))
        assert (client.version, client.features) == (1, 0)
        counter, launch = counter_and_launch(client)
        client.batch(*[launch] * 64)
        client.batch(launch)
        assert client.get(counter, 4) == struct.pack("<I", 65)
        client.send(wire.frame(wire.BYE))
        with pytest.raises(ConnectionResetError):
            client.read(1)


def test_a_session_resumes_in_the_middle_of_a_frame(server):
    key = server.key.read_text()
    with over_tcp(server) as client:
        client.hello(key, wire.ACKS | wire.RESUME)
        counter, launch = counter_and_launch(client)
        for cut in range(0, 100, 10):
            client.batch(launch)
            data = wire.request(*launch, id=1000)
            client.kept += data
            client.socket.sendall(data[:cut])
            client.resume(key)
            assert client.next_response() == (1000, (0, 0, b""))
        assert client.get(counter, 4) == struct.pack("<I", 20)


def test_a_session_cannot_be_resumed_with_another_tenants_key(server):
    with over_tcp(server) as owner, over_tcp(server) as other:
        other.session = owner.hello(server.key.read_text(), wire.ACKS | wire.RESUME).session
        with pytest.raises(Refused) as refusal:
            other.hello(server.keygen("bob").read_text(), owner.features)
        assert refusal.value.status == -10
        owner.succeed(wire.SYNC)


def test_a_malformed_batch_ends_the_session_with_a_fault(server):
    with Client(server.socket) as client:
        client.hello()
        client.send(wire.frame(wire.BATCH, struct.pack("<IIII", 2, wire.SYNC, 5, 0), id=1))
        assert client.next_response() == (0, (-7, 0, b""))
    server.logs("ended: refused request 7: malformed")


@pytest.mark.parametrize(
    ("tenant", "options", "status", "logged"),
    [
        ("alice", {}, -8, "as tenant 'alice': wrong key"),
        ("nobody", {}, -8, "as tenant 'nobody': unknown tenant"),
        ("../keys/alice", {}, -8, "not a tenant's name"),
        ("a\x1b[2J", {}, -8, r"a\\x1b\[2J"),
        ("alice", {"versions": (2, 3)}, -3, "only protocol version 1"),
        ("alice", {"features": wire.TLS}, -9, "the server runs with --no-tls"),
    ],
)
def test_a_bad_handshake_is_refused_without_a_worker(server, tenant, options, status, logged):
    workers = server.workers()
    with over_tcp(server) as client, pytest.raises(Refused) as refusal:
        client.hello(f"kerf-key 1 {tenant} {'00' * 32}", **options)
    assert refusal.value.status == status
    server.logs(logged)
    assert server.workers() == workers


def test_tcp_has_no_plain_dialect_and_no_large_hello(server):
    large = wire.frame(wire.HELLO, bytes(481))[:32]
    for data, status in [(wire.request(wire.SYNC), -8), (large, -5)]:
        with over_tcp(server) as client:
            client.send(data)
            assert client.next_response()[1].status == status


def test_random_frames_with_good_checksums_harm_neither_the_server_nor_a_worker(server):
    chance = random.Random(1)

    def random_frame(types):
        words = [chance.choice([0, 1, 3, 5, 12, 2**32 - 1]) for _ in range(chance.randrange(40))]
        payload = struct.pack(f"<{len(words)}I", *words)
        return wire.frame(chance.choice(types), payload, chance.randrange(3))

    for round in range(60):
        with over_tcp(server) as client, suppress(ConnectionError):
            if round % 3 == 0:
                client.hello(server.key.read_text(), wire.ACKS)
            types = [wire.HELLO, wire.PROOF] if round % 3 else [*range(1, 10), wire.ATTACH, 100]
            client.send(b"".join(random_frame(types) for _ in range(20)))
            with suppress(OSError):
                client.socket.shutdown(socket.SHUT_WR)
            while True:
                client.read_frame()
    with Client(server.socket) as client:
        client.succeed(wire.SYNC)
    assert "its worker" not in server.log()
