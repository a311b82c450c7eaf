"""Unchanged CUDA programs through a server, over networks that misbehave."""

import random
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import BUILD, KERF, run
from serving import Server

from .network import SERVER_HOST, two_hosts

VECTOR_ADD = BUILD / "examples/vector_add"


def through(server, program, address=None, prefix=(), **options):
    device = ["--device", address or server.tcp, "--key", server.key]
    return run(*prefix, KERF, "run", *device, "--", program, **options)


class Cutter(threading.Thread):
    """Passes connections on to a port, one at a time, and cuts each at a random byte."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        self.port, self.cuts = port, 0
        self.start()

    def carry(self, ends, left):
        for end in ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while left:
            source = select.select(ends, [], [])[0][0]
            if not (data := source.recv(min(left, 1 << 16))):
                return
            ends[source is ends[0]].sendall(data)
            left -= len(data)
        self.cuts += 1

    def run(self):
        chance = random.Random(1)
        while True:
            with (
                suppress(ConnectionError),
                self.listener.accept()[0] as near,
                socket.create_connection(("127.0.0.1", self.port)) as far,
            ):
                self.carry([near, far], int(2 ** chance.uniform(10, 21)))


def test_200_link_cuts_leave_a_programs_results_unchanged():
    expected = run(KERF, "run", "--device", "soft", VECTOR_ADD).stdout
    with Server() as server:
        cutter = Cutter(server.port)
        for _ in range(200):
            assert through(server, VECTOR_ADD, cutter.address).stdout == expected
            if cutter.cuts >= 200:
                break
        assert cutter.cuts >= 200


def test_200_link_cuts_leave_mapped_and_managed_memory_right():
    program = BUILD / "testbin/client_random_program"
    with Server() as server:
        cutter = Cutter(server.port)
        for seed in range(200):
            expected = run(KERF, "run", "--device", "soft", program, seed).stdout
            remote = [KERF, "run", "--device", cutter.address, "--key", server.key]
            assert run(*remote, program, seed, timeout=300).stdout == expected
            if cutter.cuts >= 200:
                break
        assert cutter.cuts >= 200


def test_the_examples_run_across_two_hosts_with_delay_and_loss():
    expected = run(KERF, "run", "--device", "soft", VECTOR_ADD).stdout
    with (
        two_hosts(delay=0.005, loss=0.01) as link,
        Server(host=SERVER_HOST, prefix=link.on_server) as server,
        ThreadPoolExecutor() as pool,
    ):
        adding = pool.submit(through, server, VECTOR_ADD, prefix=link.on_client)
        launching = pool.submit(through, server, BUILD / "examples/limits", prefix=link.on_client)
        square = [*link.on_client, BUILD / "examples/client_square", server.tcp]
        assert run(*square, env={"KERF_KEY": server.key}).stdout == "1 4 9 16 25 36 49 64\n"
        assert adding.result().stdout == expected
        assert "results of 13 launches: correct" in launching.result().stdout
        assert link.lost > 0
