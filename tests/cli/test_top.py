"""`kerf top`: for scripts, as text, and live on a terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import pytest

from harness import KERF, environment
from hooked import MIB

FLAGS = ["--memory=100M", "--compute=30", "--rate=0.001", "--burst=2", "--on-limit=deny"]
STEPS = f"device:1 alloc:{25 * MIB} alloc:{50 * MIB} alloc:{50 * MIB} free:0" + " launch:1" * 3


@pytest.fixture
def actor(machine):
    actor = machine.actor(["--tenant=team", *FLAGS], f"{STEPS} hold")
    assert actor.results() == [0, 0, 0, 2, 0, 0, 0, 719]
    return actor


def test_with_no_tenant_it_says_so(machine):
    assert "No tenant is running" in machine.kerf("top").stdout
    assert machine.tenants() == {}


def test_json_has_use_limits_denials_and_processes(machine, actor):
    tenant = machine.tenants()["team"]
    [device] = tenant["devices"]
    assert device["index"] == 1
    assert device["memory"] == {
        "used": 50 * MIB,
        "resident": None,
        "swapped": None,
        "fixed": None,
        "peak": 75 * MIB,
        "limit": 100 * MIB,
        "total": 80 << 30,
        "denials": 1,
    }
    assert device["compute"]["limit"] == 30
    assert [(p["pid"], p["command"], p["memory"]) for p in device["processes"]] == [
        (actor.process.pid, "hook_actor", 50 * MIB)
    ]
    assert tenant["launches"]["denials"] == 1
    assert tenant["settings"]["on-limit"] == "deny"


def test_what_the_device_refuses_is_a_denial_and_no_peak(machine):
    flags = ["--tenant", "full", "--memory", "1G", "--device", "soft"]
    soft = {"KERF_SOFT_MEMORY": "128M", "KERF_SOFT_STATE": "private"}
    actor = machine.actor(flags, f"device:0 alloc:{2 * MIB} alloc:{600 * MIB} hold", env=soft)
    assert actor.results() == [0, 0, 2]
    memory = machine.tenants()["full"]["devices"][0]["memory"]
    assert (memory["peak"], memory["denials"]) == (2 * MIB, 1)


def test_text_has_a_bar_that_ends_at_the_limit(machine, actor):
    text = machine.kerf("top", "--once", env={"LC_ALL": "C"}).stdout
    [line] = [line for line in text.splitlines() if line.split()[0] == "memory"]
    bar = "#" * 15 + "." * 15
    assert " ".join(line.split()) == f"memory {bar} 50.0 MiB / 100.0 MiB peak 75.0 MiB denied 1"
    assert "\033" not in text


def test_a_name_stays_text(machine):
    names = ['../"é\\ $(x) %s', os.fsdecode(b"\x9b2J\xff")]
    for name in names:
        assert machine.actor(["--tenant", name], "init hold").results() == [0]
    shown = [names[0], "\\x9b2J\\xff"]
    assert sorted(machine.tenants()) == shown
    assert all(name in machine.kerf("top").stdout for name in shown)
    assert len(machine.ledgers()) == 2


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 65536)
    return seen


def test_the_live_view_follows_changes_and_gives_the_terminal_back(machine, actor):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    before = termios.tcgetattr(theirs)
    variables = environment(machine.variables | {"TERM": "xterm"})
    with subprocess.Popen([KERF, "top"], stdin=theirs, stdout=theirs, env=variables) as top:
        try:
            assert b"100.0 MiB" in read_until(ours, b"q quits")
            machine.kerf("set", "team", "--memory", "200M")
            read_until(ours, b"200.0 MiB")
        finally:
            os.write(ours, b"q")
        read_until(ours, b"\033[?1049l")
    assert top.returncode == 0
    assert termios.tcgetattr(theirs) == before
