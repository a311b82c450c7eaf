"""Starts the programs of tests/share/hook under the hook on its own."""

import contextlib
import subprocess

from harness import BUILD, HOOK, environment, run

MIB = 1 << 20
NULL = BUILD / "testlib/null"
LIBRARIES = BUILD / "testlib/hook"
ACTOR = BUILD / "testbin/hook_actor"
OUT_OF_MEMORY = 2


def hooked(driver=NULL, preload=(HOOK,), **variables):
    return {"LD_PRELOAD": " ".join(map(str, preload)), "LD_LIBRARY_PATH": driver} | variables


def act(steps, **options):
    """The number that each of the actor's steps gave, and the lines on stderr."""
    result = run(ACTOR, *steps.split(), env=hooked(**options))
    return [int(line) for line in result.stdout.split()], result.stderr.splitlines()


@contextlib.contextmanager
def holding(steps, then="hold", **options):
    """An actor that has taken its steps, and goes on with `then` until the block ends."""
    with subprocess.Popen(
        [ACTOR, *steps.split(), then],
        env=environment(hooked(**options)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert [process.stdout.readline() for _ in steps.split()] == ["0\n"] * len(steps.split())
        yield process
