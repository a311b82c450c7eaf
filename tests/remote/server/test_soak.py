"""A server under mixed load keeps its memory and descriptors flat. scripts/soak is longer."""

import os
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, KERF, run
from serving import Server, eventually

from . import kerf_protocol as wire
from .kerf_protocol import Client, Refused

SECONDS = float(os.environ.get("SOAK_SECONDS", "2"))
MIB = 1 << 20
# What the pools of spare buffers may still take after the start.
SLACK_KIB = {"server": 1024, "worker": 8192}


def usage(pid):
    """KiB of resident memory, and open descriptors."""
    resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(resident[1]), len(os.listdir(f"/proc/{pid}/fd"))


def programs(server):
    for address in (server.unix, server.tcp):
        flags = ["--device", address, "--key", server.key, "--no-tls"]
        run(KERF, "run", *flags, "--", BUILD / "examples/vector_add")


def misfits(server):
    address = ("127.0.0.1", server.port)
    with Client(address) as wrong, pytest.raises(Refused):
        wrong.hello(f"kerf-key 1 alice {'00' * 32}")
    with Client(address) as garbled:
        garbled.send(os.urandom(100))
    with Client(server.socket) as vanishing:
        vanishing.malloc(MIB)
        vanishing.send(wire.request(wire.MEMCPY, bytes(1000))[:500])
    time.sleep(0.1)


def long_session(server, client):
    data = os.urandom(MIB // 2)
    for _ in range(5):
        address = client.malloc(len(data))
        client.batch((wire.MEMCPY, wire.copy_params(1, address, 0, len(data)) + data))
        assert client.get(address, len(data)) == data
        client.free(address)
    client.resume(server.key.read_text())


def test_memory_and_descriptors_stay_flat():
    def repeat(load, *arguments):
        rounds = 0
        while time.monotonic() < end or not rounds:
            load(server, *arguments)
            rounds += 1
        return rounds

    with Server("--no-tls") as server, Client(("127.0.0.1", server.port)) as client:
        client.hello(server.key.read_text(), wire.ACKS | wire.RESUME)
        long_session(server, client)
        client.succeed(wire.SYNC)
        pids = {"server": server.process.pid, "worker": server.workers()[0]}
        descriptors = {name: usage(pid)[1] for name, pid in pids.items()}
        resident = {name: [] for name in pids}
        end = time.monotonic() + SECONDS
        with ThreadPoolExecutor() as pool:
            loads = [(programs,), (misfits,), (long_session, client)]
            running = [pool.submit(repeat, *load) for load in loads]
            while not all(load.done() for load in running):
                time.sleep(SECONDS / 40)
                for name, pid in pids.items():
                    resident[name].append(usage(pid)[0])
        print(f"rounds of each load: {[load.result() for load in running]}")

        for name, pid in pids.items():
            samples = resident[name]
            early, late = (statistics.median(part) for part in (samples[:10], samples[-10:]))
            print(f"{name}: {early} KiB, then {late} KiB; {descriptors[name]} descriptors")
            print(*samples)
            assert late <= early + SLACK_KIB[name]
            assert eventually(lambda pid=pid, name=name: usage(pid)[1] <= descriptors[name], 10)
