"""One small software device that several jobs share, for the tests of swapping."""

import json
import select
import subprocess
import tempfile
import time

import pytest

from harness import BUILD, KERF, environment, run
from serving import eventually

JOB = BUILD / "gpubin/swap_job"
MIB = 1 << 20
DEVICE_MIBS = 256
OUT_OF_MEMORY = 2


class Job:
    """A running swap_job: see tests/share/swap/job.cu."""

    def __init__(self, command, env):
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=environment(env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
        )

    def send(self, command):
        self.process.stdin.write(f"{command}\n".encode())

    def has_answer(self, seconds=0):
        return bool(select.select([self.process.stdout], [], [], seconds)[0])

    def answer(self):
        assert self.has_answer(120), f"no answer\n{self.log()}"
        words = self.process.stdout.readline().split()
        assert words, f"it has ended with {self.process.wait()}\n{self.log()}"
        return [float(word) if b"." in word else int(word) for word in words]

    def attempt(self, command):
        self.send(command)
        return self.answer()[0]

    def do(self, *commands):
        """Each must succeed. Returns the details of the last."""
        for command in commands:
            self.send(command)
            error, *details = self.answer()
            assert error == 0, f"{command} gave {error}\n{self.log()}"
        return details

    def stop(self):
        """Ends a command that goes on until the next one, and returns its details."""
        self.send("nothing")
        error, *details = self.answer()
        assert [error, self.answer()] == [0, [0]], self.log()
        return details

    def log(self):
        self.errors.seek(0)
        return self.errors.read().decode(errors="replace")

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0, self.log()

    def end(self):
        self.process.kill()
        self.process.wait()
        log = self.log()
        for file in self.process.stdin, self.process.stdout, self.errors:
            file.close()
        assert "Sanitizer" not in log and "runtime error" not in log, log


class Device:
    def __init__(self, folder):
        self.folder = folder
        self.files = folder / "files"
        self.files.mkdir(exist_ok=True)
        self.variables = dict.fromkeys(("KERF_STATE_DIR", "KERF_SOFT_STATE"), folder)
        self.variables |= {"KERF_SWAP_DIR": self.files, "KERF_SOFT_MEMORY": f"{DEVICE_MIBS}M"}
        self.jobs = []

    def kerf(self, *words, **options):
        return run(KERF, *words, env=self.variables, **options)

    def start(self, *flags, env=None, through=(), program=(JOB,)):
        device = [] if "--device" in flags else ["--device", "soft"]
        command = [*through, KERF, "run", *device, *flags, "--", *program]
        self.jobs.append(Job(command, self.variables | (env or {})))
        return self.jobs[-1]

    def job(self, tenant, *commands, flags=(), **options):
        job = self.start("--tenant", tenant, "--swap", *flags, **options)
        job.do("nothing", *commands)
        return job

    def tenant(self, name):
        listed = json.loads(self.kerf("top", "--json").stdout)["tenants"]
        return next(tenant for tenant in listed if tenant["name"] == name)

    def mibs(self, name, which):
        return sum(device["memory"][which] for device in self.tenant(name)["devices"]) / MIB

    def reaches(self, name, state):
        return eventually(lambda: self.tenant(name)["swap"]["state"] == state)

    def room(self):
        """The MiB that a newcomer finds free, with its own context in place."""
        probe = self.start()
        room = probe.do("room")[0]
        probe.finish()
        return room


def turns_of(times, gap):
    """The lengths of the stretches in which a job ran, from the times at which its steps ended."""
    lengths, start = [], times[0]
    for earlier, later in zip(times, [*times[1:], float("inf")], strict=True):
        if later - earlier > gap:
            lengths.append(earlier - start)
            start = later
    return lengths


def let_idle():
    """Long enough for a tenant to count as idle."""
    time.sleep(0.7)


@pytest.fixture
def device(tmp_path):
    device = Device(tmp_path)
    yield device
    for job in device.jobs:
        job.end()
