"""A ledger that cannot be trusted gives an error, and never an unlimited tenant."""

import os
import stat

import pytest

from harness import HOOK, run
from hooked import ACTOR

FLAGS = ["--tenant", "team", "--memory", "10M"]


def overwrite(offset, data):
    def harm(path):
        with path.open("r+b") as file:
            file.seek(offset)
            file.write(data)

    return harm


def link_away(path):
    path.symlink_to(path.rename(path.parents[2] / "moved"))


def make_pipe(path):
    path.unlink()
    os.mkfifo(path)


HARMS = {
    "emptied": (lambda path: os.truncate(path, 0), "truncated"),
    "cut": (lambda path: os.truncate(path, 100_000), "truncated"),
    "foreign": (lambda path: path.write_text("somebody else's notes\n"), "not one of kerf's"),
    "newer": (overwrite(8, b"\x02"), "from a newer kerf"),
    "limits wiped": (overwrite(1048, bytes(64)), "damaged"),
    "middle wiped": (overwrite(2400, bytes(20_000)), "damaged"),
    "middle filled": (overwrite(2400, b"\xff" * 20_000), "damaged"),
    "link": (link_away, "symbolic link"),
    "folder link": (lambda path: link_away(path.parent), "symbolic link"),
    "pipe": (make_pipe, "not a plain file"),
    "writable": (lambda path: path.chmod(0o666), "open to others"),
}


def left_behind(machine):
    actor = machine.actor(FLAGS, "init hold")
    assert actor.results() == [0]
    actor.process.kill()
    actor.process.wait()
    [ledger] = machine.ledgers()
    return ledger


def assert_refused(machine, words, env=None):
    result = run(
        *machine.under(FLAGS), "echo", "ran", env=machine.variables | (env or {}), status=125
    )
    assert words in result.stderr
    assert result.stdout == ""
    bare = {"LD_PRELOAD": HOOK, "KERF_TENANT": "team", "KERF_MEMORY": "10M"}
    result = run(ACTOR, "init", "alloc:1", env=machine.variables | bare | (env or {}))
    assert words in result.stderr
    assert "0" not in result.stdout.split()


@pytest.mark.parametrize("kind", HARMS)
def test_a_bad_ledger_is_named_and_left_alone(machine, kind):
    harm, words = HARMS[kind]
    ledger = left_behind(machine)
    harm(ledger)
    assert_refused(machine, words)
    assert words in machine.kerf("top").stdout
    assert words in machine.kerf("set", "team", "--rate=1", status=125).stderr
    assert os.path.lexists(ledger)
    assert machine.act(["--memory", "1M"], "total:0") == [1 << 20]


def test_only_the_owner_can_reach_a_ledger(machine):
    ledger = left_behind(machine)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (ledger, *ledger.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]
    ledger.parents[1].chmod(0o777)
    assert_refused(machine, "only this user can write")


@pytest.mark.parametrize("folder", ["/proc/nowhere", "relative"])
def test_a_folder_that_cannot_be_used_is_an_error_unless_nothing_was_asked(machine, folder):
    env = {"KERF_STATE_DIR": folder}
    assert_refused(machine, "KERF_STATE_DIR", env)
    assert machine.act([], "device:0 alloc:1", env=env) == [0, 0]


def test_a_limit_on_file_size_is_an_error_and_no_signal(machine):
    small = ["sh", "-c", 'ulimit -f 8; exec "$@"', "sh"]
    result = run(*small, *machine.under(FLAGS), "true", env=machine.variables, status=125)
    assert "File too large" in result.stderr
