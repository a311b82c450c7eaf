"""A `kerf serve` for one test, on a Unix socket and on loopback."""

import ctypes
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from conditions import needs
from harness import KERF, environment, run

# The number of landlock_create_ruleset is the same on every architecture.
LANDLOCK_VERSION = ctypes.CDLL(None).syscall(444, None, ctypes.c_size_t(0), 1)
CAN_CONFINE = LANDLOCK_VERSION > 0 and "Seccomp_filters" in Path("/proc/self/status").read_text()
needs_confinement = needs(CAN_CONFINE, "Landlock or seccomp")


def eventually(condition, seconds=60, pause=0.01):
    """Waits for a true value, and returns it; or the last false one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return value


def has_ended(pid):
    return eventually(lambda: not Path(f"/proc/{pid}").exists())


class Server:
    """Use it in a `with`. It has the tenant alice, whose key is `key`.

    `owner` gets its files, for a `prefix` that changes to that user.
    """

    def __init__(
        self, *flags, device="soft", host="127.0.0.1", prefix=(), env=None, owner=None, start=True
    ):
        # Not pytest's folder, whose path may be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="kerf-"))
        # Root's workers have a user of their own only if that can reach its ledgers.
        self.folder.chmod(0o755)
        self.keys = self.folder / "keys"
        self.key = self.keygen("alice")
        self.socket = self.folder / "socket"
        self.unix = f"unix:{self.socket}"
        places = "KERF_STATE_DIR", "KERF_SOFT_STATE", "CUDA_CACHE_PATH"
        self.env = dict.fromkeys(places, self.folder) | (env or {})
        listen = ["--listen", self.unix, "--listen", f"tcp://{host}:0", "--keys", self.keys]
        self.command = [*prefix, KERF, "serve", *listen, "--device", device, *flags]
        self.command += [] if CAN_CONFINE else ["--allow-unconfined"]
        self.host, self.owner = host, owner
        if start:
            self.start()

    def start(self):
        if self.owner:
            for path in self.folder, *self.folder.rglob("*"):
                shutil.chown(path, self.owner, self.owner)
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in self.command], env=environment(self.env), stderr=log
            )
        self.port = int(self.logs(r"listening on tcp://\S+:(\d+)")[1])
        self.tcp = f"tcp://{self.host}:{self.port}"
        return self

    def keygen(self, tenant, *flags):
        return Path(run(KERF, "keygen", tenant, "--keys", self.keys, *flags).stdout.strip())

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def logs(self, pattern):
        """Waits for the log to match."""
        eventually(lambda: self.process.poll() is not None or re.search(pattern, self.log()))
        match = re.search(pattern, self.log())
        assert match, f"no {pattern!r} in:\n{self.log()}"
        return match

    def workers(self):
        """The process ids of all workers so far, the oldest first."""
        return [int(pid) for pid in re.findall(r"; worker (\d+)", self.log())]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        # Two signals of one kind could arrive as one.
        self.process.send_signal(signal.SIGTERM)
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)
        log = self.log()
        shutil.rmtree(self.folder)
        if exception[0]:
            print(log[-20000:])
        assert "Sanitizer" not in log and "runtime error" not in log, log
