"""Real clients that hold memory on a server, and what kerf clients says of them."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

from harness import KERF, SANITIZER, environment, run
from hooked import ACTOR, MIB
from serving import eventually

# So that a tenant's memory is just what it has allocated.
EXACT = "--count-overhead=off"
TRANSPORTS = ["rings", "socket", "tcp"]

if SANITIZER == "thread":
    # With an audit library, the loader sizes thread storage before it has seen the sanitizer's.
    os.environ["GLIBC_TUNABLES"] = "glibc.rtld.optional_static_tls=1048576"
    # Neither end joins its link's thread when the process exits.
    os.environ["TSAN_OPTIONS"] = os.environ.get("TSAN_OPTIONS", "") + ":report_thread_leaks=0"


def through(server, transport="tcp", key=None):
    """The words in front of a program that is to be a client."""
    if transport == "tcp":
        return [KERF, "run", "--device", server.tcp, "--key", key or server.key, "--"]
    no_rings = ["env", "KERF_NO_SHM=1"] if transport == "socket" else []
    return [*no_rings, KERF, "run", "--device", server.unix, "--"]


def allocate(prefix, mib):
    """The result of a new client's allocation, and its stderr."""
    result = run(*prefix, ACTOR, "device:0", f"alloc:{mib * MIB}")
    return int(result.stdout.split()[1]), result.stderr


@contextmanager
def holder(prefix, mib, *then, env=None):
    """A client in a process group of its own, which has memory and waits for `go_on`."""
    steps = ["device:0", f"alloc:{mib * MIB}", "hold", *(then or [f"alloc:{MIB}"])]
    # A test that runs in the background inherits an ignored SIGINT.
    command = ["env", "--default-signal", *map(str, prefix), ACTOR, *steps]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        command, env=environment(env), text=True, start_new_session=True, **pipes
    ) as process:
        try:
            assert [process.stdout.readline(), process.stdout.readline()] == ["0\n", "0\n"]
            yield process
        finally:
            process.kill()


def go_on(process):
    """The result of a holder's next step, and its stderr."""
    process.send_signal(signal.SIGCONT)
    output, errors = process.communicate("\n", timeout=120)
    assert process.returncode == 0, errors
    return int(output.split()[1]), errors


def asking(server, key=None):
    """The flags that reach the server with a key, or without one on its Unix socket."""
    if not key:
        return ["--server", server.unix]
    return ["--server", server.tcp, "--key", key, *{"--no-tls"}.intersection(server.command)]


def clients(server, key=None):
    listing = json.loads(run(KERF, "clients", *asking(server, key), "--json").stdout)
    assert listing["version"] == 1
    return {client["id"]: client for client in listing["clients"]}


def comes_to_be(server, number, link, idle=0):
    def is_so():
        client = clients(server)[number]
        return client["link"] == link and client["idle_seconds"] >= idle

    return eventually(is_so, pause=0.2)
