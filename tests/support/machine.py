"""A machine of the test's own: a state folder, and programs that run in it."""

import json
import subprocess

import pytest

from harness import BUILD, KERF, environment, run
from hooked import ACTOR, NULL


class Actor:
    """A running hook_actor, whose "hold" steps divide its work into parts."""

    def __init__(self, process, steps):
        self.process = process
        self.parts = [part.split() for part in steps.split("hold")]

    def results(self):
        return [int(self.process.stdout.readline()) for _ in self.parts.pop(0)]

    def release(self):
        self.process.stdin.write("\n")
        self.process.stdin.flush()

    def go_on(self):
        self.release()
        assert self.process.stdout.readline() == "0\n"
        return self.results()


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state"
        self.variables = {"KERF_STATE_DIR": self.state, "LD_LIBRARY_PATH": NULL}
        self.started = []

    def kerf(self, *words, env=None, **options):
        return run(KERF, *words, env=self.variables | (env or {}), **options)

    def under(self, flags):
        return [KERF, "run", "--device", "native", *flags, "--"]

    def act(self, flags, steps, through=(), env=None):
        command = [*self.under(flags), *through, ACTOR, *steps.split()]
        return list(map(int, run(*command, env=self.variables | (env or {})).stdout.split()))

    def start(self, *command, env=None, **options):
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment(self.variables | (env or {})),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        self.started.append(process)
        return process

    def actor(self, flags, steps, through=(), env=None):
        return Actor(
            self.start(*self.under(flags), *through, ACTOR, *steps.split(), env=env), steps
        )

    def workload(self, flags, **work):
        variables = {
            "LD_LIBRARY_PATH": BUILD / "testlib/sliced",
            "SLICED_DEVICE_FILE": self.folder / "device",
        }
        options = [f"{name}={value}" for name, value in work.items()]
        program = BUILD / "testbin/limit_workload"
        return self.start(*self.under(flags), program, *options, env=variables)

    def tenants(self):
        listed = json.loads(self.kerf("top", "--json").stdout)["tenants"]
        return {tenant["name"]: tenant for tenant in listed}

    def ledgers(self):
        return list(self.state.glob("kerf-*/*/ledger"))


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    for process in machine.started:
        process.kill()
        process.communicate()
