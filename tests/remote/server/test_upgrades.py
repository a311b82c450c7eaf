"""The upgrades as docs/protocol.md describes them, against other code than the server's own."""

import mmap
import os
import shutil
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from serving import Server, eventually

from . import kerf_protocol as wire
from .kerf_protocol import Client

RING_SIZE = 1 << 20
WRITTEN, READ, BYTES = 0, 128, 4096
TO_SERVER, TO_CLIENT = 0, 1052672


class Rings:
    """Stands in for the socket. It polls, and never sends enough to wrap around."""

    def __init__(self, bell, file):
        self.bell, self.memory = bell, mmap.mmap(file, 0)
        self.counters = memoryview(self.memory).cast("Q")
        self.close = bell.close

    def sendall(self, data):
        start = TO_SERVER + BYTES + self.counters[(TO_SERVER + WRITTEN) // 8]
        self.memory[start : start + len(data)] = data
        self.advance(len(data))

    def advance(self, count):
        self.counters[(TO_SERVER + WRITTEN) // 8] += count
        self.bell.send(b"!")

    def recv(self, size):
        read = self.counters[(TO_CLIENT + READ) // 8]
        size = min(size, eventually(lambda: self.counters[(TO_CLIENT + WRITTEN) // 8] - read))
        data = self.memory[TO_CLIENT + BYTES + read :][:size]
        self.counters[(TO_CLIENT + READ) // 8] += size
        return data


def round_trip(client):
    client.attach()
    address = client.malloc(5)
    client.put(address, b"hello")
    assert client.get(address, 5) == b"hello"


def test_the_rings_work_and_their_content_is_not_trusted():
    with Server() as server, Client(server.socket) as client:
        client.negotiate(features=wire.SHARED_MEMORY)
        _, [file], _, _ = socket.recv_fds(client.socket, 1, 1)
        with pytest.raises(PermissionError):
            os.ftruncate(file, 0)
        client.socket.send(b"\1")
        client.socket = Rings(client.socket, file)
        os.close(file)
        round_trip(client)
        with suppress(BrokenPipeError):
            client.socket.advance(RING_SIZE + 1)
        server.logs("ended: Protocol error")


def test_a_client_that_cannot_map_the_rings_stays_on_the_socket():
    with Server() as server, Client(server.socket) as client:
        client.negotiate(features=wire.SHARED_MEMORY)
        client.socket.send(client.read(1))
        round_trip(client)


def pass_on(source, to):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            to.sendall(data)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
def test_the_openssl_command_can_be_the_clients_tls():
    with (
        Server() as server,
        Client(("127.0.0.1", server.port)) as client,
        socket.create_server(("127.0.0.1", 0)) as door,
    ):
        client.negotiate(server.key.read_text(), wire.TLS)
        outside, (client.socket, inside) = client.socket, socket.socketpair()
        client.socket.settimeout(60)
        door.settimeout(60)
        command = ["openssl", "s_client", "-quiet", "-tls1_3", "-psk_identity", "kerf"]
        command += ["-psk", client.secret.hex(), f"127.0.0.1:{door.getsockname()[1]}"]
        with inside, outside, subprocess.Popen(command, stdin=inside, stdout=inside) as tls:
            try:
                ends = [outside, door.accept()[0]]
                for way in (ends, ends[::-1]):
                    threading.Thread(target=pass_on, args=way, daemon=True).start()
                round_trip(client)
            finally:
                tls.kill()
