"""The remote driver beside the raw transports, on loopback, over a driver that does nothing.

Arguments choose among: calls, copies, loop, memory, soft, mirrors.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from report import BUILD, table

KERF = str(BUILD / "bin/kerf")
RAW = str(BUILD / "benchbin/wire_raw")
CUDA = str(BUILD / "benchbin/wire_cuda")
HOST_MEMORY = str(BUILD / "benchbin/wire_host_memory")
ROUNDS = 21
LAUNCHES_AT_ONCE = 10000
IDLE_SECONDS = 4

# Gives the nanoseconds of a step, by its name and amount.
Timer = Callable[[str, int], float]


@dataclass
class Server:
    pid: int
    log: Path
    # Commands that run the CUDA program.
    local: list[str]
    tcp: list[str]

    def newest_worker(self) -> int:
        return int(re.findall(r"; worker (\d+)", self.log.read_text())[-1])


@contextmanager
def serve(*, tls: bool = False, soft: bool = False) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        log, socket = Path(folder, "log"), f"unix:{folder}/socket"
        subprocess.run([KERF, "keygen", "bench", "--keys", folder], check=True, capture_output=True)
        flags = [] if tls else ["--no-tls"]
        listen = ["--listen", socket, "--listen", "tcp://127.0.0.1:0", "--keys", folder]
        command = [KERF, "serve", *listen, *flags, "--device", "soft" if soft else "native"]
        command.append("--allow-unconfined")
        env = os.environ | {"LD_LIBRARY_PATH": str(BUILD / "testlib/null")}
        with log.open("w") as output, subprocess.Popen(command, env=env, stderr=output) as process:
            try:
                while not (match := re.search(r"on (tcp:\S+)", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.01)
                run = [KERF, "run", *flags, "--key", f"{folder}/bench.key", "--device"]
                yield Server(process.pid, log, [*run, socket, CUDA], [*run, match[1], CUDA])
            finally:
                process.terminate()


@contextmanager
def timer(*command: str) -> Iterator[Timer]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def ask(step: str, amount: int) -> float:
            assert process.stdin and process.stdout
            print(step, amount, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield ask


def medians(rounds: int, *steps: tuple[Timer, str, int]) -> list[float]:
    """The steps take turns, so that all see the same machine."""
    seen = [[ask(step, amount) for ask, step, amount in steps] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*seen, strict=True)]


def calls() -> None:
    rows = []
    for name, raw in [("shared memory", "unix"), ("tcp", "tcp"), ("tls", "tls")]:
        with (
            serve(tls=raw == "tls") as server,
            timer(*(server.local if raw == "unix" else server.tcp), "time") as ours,
            timer(RAW, raw) as theirs,
        ):
            steps = (theirs, "call", 0), (ours, "call", 0), (ours, "call", LAUNCHES_AT_ONCE)
            trip, call, launches = medians(ROUNDS, *steps)
        launch = launches / LAUNCHES_AT_ONCE
        answered = f"{call / 1000:.2f} µs, {call / trip:.2f} x"
        queued = f"{launch:.0f} ns, 1/{trip / launch:.0f}"
        rows.append([name, f"{raw}, {trip / 1000:.2f} µs", answered, queued])
    header = ["transport", "raw round trip", "call with an answer", "queued launch"]
    table("Remote calls", header, rows)


def copy_rows(label: str, ours: Timer, theirs: Timer, *mebibytes: int) -> Iterator[list[str]]:
    for count in mebibytes:
        for way, words in [("in", "to the device"), ("out", "to the host")]:
            size = count << 20
            times = medians(ROUNDS if count < 256 else 5, (ours, way, size), (theirs, way, size))
            a, b = (size / time for time in times)
            yield [label, f"{count} MiB {words}", f"{a:.2f}", f"{b:.2f}", f"{a / b:.0%}"]


def copies() -> None:
    rows: list[list[str]] = []
    for name in ("tcp", "tls"):
        with (
            serve(tls=name == "tls") as server,
            timer(*server.tcp, "time") as ours,
            timer(RAW, name) as theirs,
        ):
            rows += copy_rows(name, ours, theirs, 1, 16, 256)
    table("Remote copies, GB/s", ["transport", "copy", "kerf", "raw", "ratio"], rows)


def loop() -> None:
    def round_trips(server: Server, count: int) -> int:
        command, env = [*server.tcp, "loop", str(count)], os.environ | {"KERF_STATS": "1"}
        stats = subprocess.run(command, env=env, check=True, capture_output=True, text=True).stderr
        return int(re.findall(r"(\d+) round trips", stats)[0])

    with serve() as server:
        each = (round_trips(server, 1100) - round_trips(server, 100)) / 1000
    table("Copy 4 KiB in, 100 launches, copy 4 KiB out", ["round trips a loop"], [[f"{each:.2f}"]])


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def cpu_ns(pid: int) -> int:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


def memory() -> None:
    size = 5 * 1024
    pipe = subprocess.PIPE
    with (
        serve(tls=True) as server,
        subprocess.Popen([*server.tcp, "hold", str(size)], stdin=pipe, stdout=pipe) as client,
    ):
        if not client.stdout or not client.stdout.readline():
            sys.exit("the copy of 5 GiB failed")
        pids = {"client": client.pid, "worker": server.newest_worker(), "server": server.pid}
        time.sleep(0.2)
        before = {name: cpu_ns(pid) for name, pid in pids.items()}
        time.sleep(IDLE_SECONDS)
        rows = [
            [
                name,
                f"{peak_mib(pid) - size * (name == 'client'):.1f} MiB",
                f"{(cpu_ns(pid) - before[name]) / IDLE_SECONDS / 1e9:.4%}",
            ]
            for name, pid in pids.items()
        ]
    header = ["process", "peak memory above the data", "CPU when idle"]
    table("5 GiB each way with TLS, and then nothing", header, rows)


def soft() -> None:
    rows: list[list[str]] = []
    for label, mode in ("pageable", "time"), ("pinned", "pinned"):
        with (
            serve(soft=True) as server,
            timer(*server.local, mode) as remote,
            timer(KERF, "run", "--device", "soft", CUDA, mode) as local,
        ):
            rows += copy_rows(label, remote, local, 64)
    header = ["memory", "copy", "remote", "local", "ratio"]
    table("Copies on the software device, through shared memory, GB/s", header, rows)


def mirrors() -> None:
    rows = []
    with serve(soft=True) as server:
        for name, run in ("shared memory", server.local[:-1]), ("tcp", server.tcp[:-1]):
            with timer(*run, HOST_MEMORY, "none") as bare:
                for kind in "managed", "pinned":
                    with timer(*run, HOST_MEMORY, kind) as ours:
                        a, b = medians(ROUNDS, (ours, "call", 0), (bare, "call", 0))
                    what = f"launch and wait beside 1 GiB {kind}, to one beside none"
                    rows.append([name, what, f"{a / 1000:.1f} µs", f"{a / b:.2f} x"])
                a, b = medians(3, (bare, "allocate", 10000), (bare, "allocate", 1000))
                what = "10,000 managed allocations and frees, to 1,000"
                rows.append([name, what, f"{a / 1e6:.0f} ms", f"{a / b:.1f} x"])
                (there_and_back,) = medians(5, (bare, "flags", 100))
                rows.append([name, "a polled flag, one way", f"{there_and_back / 2e5:.0f} µs", ""])
    table("Host memory through a server", ["transport", "what", "time", "ratio"], rows)


if __name__ == "__main__":
    for part in (calls, copies, loop, memory, soft, mirrors):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
