"""Namespaces of a test's own: only loopback, an empty /run and /dev/shm, and processes that end
with it. Daemons and container runtimes run inside, and leave the machine as it was."""

import contextlib
import shutil
import subprocess

import pytest

from conditions import lacks
from harness import environment, run

_UNSHARE = ("unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc")
# With 127.0.0.1 alone, getaddrinfo takes the machine to have no IPv4.
_SET_UP = """ip link set lo up && ip address add 127.0.0.2/8 dev lo &&
    hostname localhost && mount -t tmpfs run /run &&
    mount -t tmpfs shm /dev/shm && echo ready && while read -r _; do :; done"""


def is_forbidden(message):
    """Whether a tool failed for want of a right or a part of the kernel, and not by our fault."""
    causes = "not permitted", "permission denied", "not supported", "not implemented", "cgroup"
    return any(cause in message.lower() for cause in causes)


class Sandbox:
    def __init__(self, holder):
        spaces = f"/proc/{holder.pid}/ns"
        self.enter = ["nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]
        self.enter += [f"--net={spaces}/net", f"--uts={spaces}/uts"]
        self.env = {}
        self.started = []

    def run(self, *command, env=None, **options):
        return run(*self.enter, *command, env=self.env | (env or {}), **options)

    def start(self, *command, log):
        with open(log, "w") as output:
            words = [str(word) for word in (*self.enter, *command)]
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.started.append(subprocess.Popen(words, env=environment(self.env), **streams))


@contextlib.contextmanager
def sandbox(*programs):
    """Skips the test where one of `programs` is missing, or namespaces are not allowed."""
    for program in "unshare", "ip", *programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*_UNSHARE, "bash", "-c", _SET_UP], text=True, **pipes) as holder:
        answer = holder.stdout.readline()
        if is_forbidden(answer):
            lacks(f"root or namespaces: {answer.strip()}")
        assert answer == "ready\n"
        box = Sandbox(holder)
        try:
            yield box
        finally:
            holder.stdin.close()
            for process in box.started:
                process.wait()
