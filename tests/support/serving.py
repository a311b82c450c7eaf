"""A `kerf serve` for one test, on a Unix socket and on loopback."""

import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import KERF, environment, run


def eventually(condition, seconds=60):
    """Waits for a true value, and returns it; or the last false one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return value


def has_ended(pid):
    return eventually(lambda: not Path(f"/proc/{pid}").exists())


class Server:
    """Use it in a `with`. It has the tenant alice, whose key is `key`."""

    def __init__(self, *flags, device="soft", host="127.0.0.1", prefix=(), env=None):
        # Not pytest's folder, whose path may be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="kerf-"))
        self.keys = self.folder / "keys"
        self.key = self.keygen("alice")
        self.socket = self.folder / "socket"
        self.unix = f"unix:{self.socket}"
        self.env = {"KERF_STATE_DIR": self.folder, "KERF_SOFT_STATE": self.folder} | (env or {})
        listen = ["--listen", self.unix, "--listen", f"tcp://{host}:0", "--keys", self.keys]
        command = [*prefix, KERF, "serve", *listen, "--device", device, *flags]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command], env=environment(self.env), stderr=log
            )
        self.port = int(self.logs(r"listening on tcp://\S+:(\d+)")[1])
        self.tcp = f"tcp://{host}:{self.port}"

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
