"""What one row works with: folders, programs and servers of its own, which end with it."""

import contextlib
import os
import shlex
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from suite.host import Host, can_load, environment
from suite.process import Process
from suite.rows import Skipped

Word = str | int | float | Path
# Every kind of limit at once, and none so low that a program notices.
LIMITS = ("--memory", "4G", "--compute", "90", "--rate", "1e6")


@dataclass
class Server:
    unix: str
    tcp: str
    keys: Path
    process: Process


class Rig(contextlib.ExitStack):
    def __init__(self, host: Host, seconds: float) -> None:
        super().__init__()
        self.host, self.build, self.kerf = host, host.build, host.kerf
        # A row may choose another before it starts anything.
        self.device = host.device
        self.deadline = time.monotonic() + seconds
        self.log: list[str] = []
        self.started: list[Process] = []
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kerf-row-")))
        # Ledgers lie in memory, as they do by default.
        memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        state = self.enter_context(tempfile.TemporaryDirectory(prefix="kerf-row-", dir=memory))
        # Root's workers have a user of their own only if that can reach its ledgers.
        os.chmod(state, 0o755)
        self.env = environment() | {
            "KERF_STATE_DIR": state,
            "KERF_SOFT_STATE": state,
            "LD_LIBRARY_PATH": host.library_path(),
        }
        self.callback(self.end_processes)

    def end_processes(self) -> None:
        for process in reversed(self.started):
            process.end()
        self.log[:0] = [process.transcript() for process in self.started]

    def needs(self, condition: object, what: str) -> None:
        if not condition:
            raise Skipped(f"needs {what}")

    def needs_gpu(self, why: str) -> None:
        self.needs(self.host.has_gpu, f"a GPU: {why}")

    def needs_cublas(self) -> None:
        """Whatever does the arithmetic of cuBLAS for the row's device."""
        if self.device == "soft":
            self.needs(can_load("libopenblas.so.0"), "OpenBLAS, which is too large to carry")
        else:
            self.needs(self.host.has_cublas, "NVIDIA's cuBLAS 13: put it on LD_LIBRARY_PATH")

    def start(self, *words: Word) -> Process:
        files = self.folder / f"process-{len(self.started)}"
        self.started.append(Process(list(map(str, words)), self.env, files, self.deadline))
        return self.started[-1]

    def run(self, *words: Word, status: int | None = 0) -> Process:
        return self.start(*words).finish(status)

    def serve(self) -> Server:
        """Starts a server, on a Unix socket and on loopback."""
        keys, unix = self.folder / "keys", f"unix:{self.folder}/socket"
        keys.mkdir(mode=0o700)
        listen = "--listen", unix, "--listen", "tcp://127.0.0.1:0"
        flags = "--device", self.device, "--keys", keys, "--allow-unconfined"
        server = self.start(self.kerf, "serve", *listen, *flags)
        return Server(unix, server.says(r"listening on (tcp://\S+:\d+)\D")[1], keys, server)

    def client(self, server: Server, tenant: str, *limits: Word) -> list[Word]:
        """Gives the server a tenant, and returns how to run a program as it, over TLS."""
        key = self.run(self.kerf, "keygen", tenant, "--keys", server.keys, *limits).stdout.strip()
        return [self.kerf, "run", "--device", server.tcp, "--key", key, "--"]

    def unhooked(self, *flags: Word) -> list[Word]:
        """`kerf env` selects the device and loads no hook."""
        script = f'eval "$("$0" env {shlex.join(map(str, flags))})" && exec "$@"'
        return ["sh", "-c", script, self.kerf]

    def limited(self, *limits: Word) -> list[Word]:
        return [self.kerf, "run", "--device", self.device, *limits, "--"]

    def checked(self, mode: str, *flags: Word) -> list[Word]:
        return [self.kerf, "check", "--device", self.device, "--mode", mode, *flags, "--"]

    def under(self, mode: str) -> list[Word]:
        """The words to put before a program: for one of rows.MODES, or `tls`."""
        if mode == "bare":
            return self.unhooked("--device", self.device)
        if mode == "limited":
            return self.limited(*LIMITS)
        if mode == "server":
            return [self.kerf, "run", "--device", self.serve().unix, "--"]
        if mode == "tls":
            return self.client(self.serve(), "alice")
        if mode == "checked":
            # On the software device too, since it is the mode that a GPU gets.
            return self.checked("ptx")
        raise ValueError(f"there is no mode '{mode}'")
