"""What a worker can reach. Every target is a file or a process that the test has set up."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from conditions import lacks, needs
from harness import BUILD, KERF, run
from serving import LANDLOCK_VERSION, Server, needs_confinement

from . import kerf_protocol as wire
from .kerf_protocol import Client

TRESPASS = BUILD / "testbin/libtrespass.so"
WITHOUT_LANDLOCK = BUILD / "testbin/without", "landlock_create_ruleset"
SQUARE = BUILD / "examples/client_square"
SOMEBODY = 60999
ON_FILES = "read", "write", "resize", "chmod", "chown", "touch", "link", "rename"
SIGNALS = "kill", "tkill", "tgkill", "sigqueue", "sigio", "pidfd", "pidfd_signal", "prlimit"
TRACING = "trace", "peek", "poke"

pytestmark = needs_confinement


def as_user(user):
    return "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"


def can_use_other_users():
    probe = [*as_user(SOMEBODY), "test", "-r", KERF]
    return os.geteuid() == 0 and run(*probe, status=None).returncode == 0


needs_other_users = needs(can_use_other_users(), "root, or a build that other users can read")


def connect(stack, server, key):
    client = stack.enter_context(Client(("127.0.0.1", server.port))).hello(key.read_text())
    client.malloc(4096)
    return client


def outcomes(log):
    return {order: how for how, order in re.findall(r"(?m)^trespass (\w+): (.*)", log)}


def status_of(pid):
    return dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))


def on_process(pid):
    inside = [f"read /proc/{pid}/{name}" for name in ("mem", "environ", "maps", "fd/0")]
    inside += [f"write /proc/{pid}/mem", f"follow /proc/{pid}/fd/2"]
    return [f"{act} {pid}" for act in SIGNALS], [f"{act} {pid}" for act in TRACING] + inside


class Scene:
    """A server with the tenant bob at work, and a test worker to come for alice."""

    def __init__(self, stack, *flags, driver="", **options):
        self.stack = stack
        self.server = server = Server("--no-tls", *flags, start=False, **options)
        self.orders = server.folder / "orders"
        # As a library folder, the one above the keys is open to workers, and so are the orders.
        server.env |= {"LD_LIBRARY_PATH": f"{server.folder}:{driver}", "LD_PRELOAD": TRESPASS}
        server.env["TRESPASS_ORDERS"] = self.orders
        self.bob = server.keygen("bob", "--memory", "1G")
        stack.enter_context(server.start())
        self.bystander = connect(stack, server, self.bob)
        (ledger,) = server.folder.glob("kerf-*/bob/ledger")
        self.home = ledger.parents[1]

    def worker_tries(self, orders):
        self.orders.write_text("".join(f"{order}\n" for order in orders))
        self.orders.chmod(0o644)
        connect(self.stack, self.server, self.server.key)
        self.bystander.succeed(wire.SYNC)
        return outcomes(self.server.log())


@pytest.fixture(
    params=[
        "the server's user",
        pytest.param("a user of their own", marks=needs_other_users),
        pytest.param("an ordinary user's server", marks=needs_other_users),
    ]
)
def scene(request):
    with ExitStack() as stack:
        if request.param == "the server's user":
            yield Scene(stack, "--worker-user", os.geteuid())
        elif request.param == "a user of their own":
            yield Scene(stack, "--worker-user", SOMEBODY)
        else:
            yield Scene(stack, prefix=as_user(SOMEBODY), owner=SOMEBODY)


def test_a_worker_reaches_no_key_no_other_tenant_and_no_other_process(scene):
    server = scene.server
    files = server.key, scene.bob, server.keys / "bob.limits", scene.home / "bob/ledger"
    orders = [f"{act} {file}" for act in ON_FILES for file in files]
    for folder in server.keys, scene.home, scene.home / "bob":
        orders += [f"read {folder}", f"create {folder}/new"]
    orders += [f"read /proc/self/root{scene.bob}", f"read {scene.home}/.turns/../bob/ledger"]
    orders += [f"connect {server.socket}", f"dial {server.port}", "fork -"]
    orders += [f"empty {scene.orders}", f"resize {scene.home}/alice/ledger"]
    if LANDLOCK_VERSION >= 3:
        orders.append(f"resize_inherited {scene.home}/alice/ledger")
    for pid in server.process.pid, server.workers()[0]:
        signals, tracing = on_process(pid)
        orders += signals + tracing
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as mailbox:
        mailbox.bind(str(server.folder / "mailbox"))
        (server.folder / "mailbox").chmod(0o666)
        orders.append(f"datagram {server.folder}/mailbox")
        assert scene.worker_tries(orders) == dict.fromkeys(orders, "failed")


def test_a_worker_keeps_what_a_driver_needs(scene):
    orders = ["write /proc/self/comm", "read /proc/devices", "read /sys/devices/system/cpu/online"]
    orders += ["write /dev/zero", "read /dev/urandom", "listen -", f"read {TRESPASS}"]
    orders += [f"write {scene.home}/alice/ledger", f"create {scene.home}/.turns/new"]
    assert scene.worker_tries(orders) == dict.fromkeys(orders, "worked")


def test_the_same_attempts_work_in_a_process_that_is_not_confined():
    with (
        Server() as server,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as mailbox,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other,
    ):
        file, listed = server.folder / "file", server.folder / "orders"
        mailbox.bind(str(server.folder / "mailbox"))
        orders = [f"{act} {file}" for act in ("create", *ON_FILES, "empty", "resize_inherited")]
        orders += [f"connect {server.socket}", f"dial {server.port}", "fork -"]
        signals, tracing = on_process(other.pid)
        orders += [f"datagram {server.folder}/mailbox", *signals]
        # Yama lets only an ancestor trace.
        yama = Path("/proc/sys/kernel/yama/ptrace_scope")
        orders += tracing if not yama.exists() or yama.read_text() == "0\n" else []
        listed.write_text("\n".join(orders))
        said = run(KERF, "--version", env={"LD_PRELOAD": TRESPASS, "TRESPASS_ORDERS": listed})
    assert outcomes(said.stderr) == dict.fromkeys(orders, "worked")


def test_each_tenant_has_its_own_cache_of_compiled_kernels():
    with ExitStack() as stack:
        scene = Scene(stack, device="native", driver=BUILD / "testlib/null")
        (caches,) = scene.server.folder.glob("kerf-cache-*")
        own, others = f"create {caches}/alice/kernel", f"create {caches}/bob/kernel"
        wanted = {own: "worked", others: "failed", f"read {caches}/bob": "failed"}
        assert scene.worker_tries(wanted) == wanted
        variables = Path(f"/proc/{scene.server.workers()[1]}/environ")
        if not os.access(variables, os.R_OK):
            lacks("permission to read another process's environment")
        assert f"CUDA_CACHE_PATH={caches}/alice\0" in variables.read_text()


def test_a_key_that_is_a_link_into_a_library_folder_stays_closed():
    with ExitStack() as stack:
        scene = Scene(stack, "--worker-user", os.geteuid())
        moved = scene.bob.replace(scene.server.folder / "moved")
        scene.bob.symlink_to(moved)
        scene.bystander = connect(stack, scene.server, scene.server.key)
        assert scene.worker_tries([f"read {moved}"]) == {f"read {moved}": "failed"}


@needs_other_users
def test_roots_workers_have_their_own_user_and_top_and_set_still_find_them():
    with Server("--no-tls") as server, ExitStack() as stack:
        connect(stack, server, server.key)
        status = status_of(server.workers()[0])
        user = server.logs(r"workers are confined, and run as user (\d+)")[1]
        assert user != "0" and status["Uid"].split() == [user] * 4
        assert "0" not in f"{status['Gid']} {status['Groups']}".split()
        assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"] == "1"
        assert "memory = 1G" in run(KERF, "set", "alice", "--memory=1G", env=server.env).stdout
        (tenant,) = json.loads(run(KERF, "top", "--json", env=server.env).stdout)["tenants"]
        assert (tenant["name"], tenant["devices"][0]["memory"]["limit"]) == ("alice", 1 << 30)


@needs_other_users
def test_workers_stay_root_only_where_no_user_was_asked_for_and_theirs_cannot_work():
    server = Server(start=False)
    server.folder.chmod(0o700)
    with server.start():
        server.logs("workers cannot run as user .*, and stay root: .*Permission denied")
        run(SQUARE, server.unix)
        serve = KERF, "serve", "--device=soft", f"--listen={server.unix}2", "--worker-user"
        assert "Permission denied" in run(*serve, SOMEBODY, env=server.env, status=125).stderr
        assert "no user 'no one'" in run(*serve, "no one", env=server.env, status=125).stderr


@needs_other_users
def test_workers_stay_root_where_their_user_cannot_look_for_the_settings_file(tmp_path):
    (tmp_path / "kerf").mkdir(0o700)
    tmp_path.chmod(0o755)
    with_etc = "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', tmp_path
    if run(*with_etc, "true", status=None).returncode:
        lacks("permission for mount namespaces")
    with Server(prefix=with_etc) as server:
        run(SQUARE, server.unix)
        server.logs("stay root: .*/etc/kerf/limits.conf: Permission denied")


@needs_other_users
def test_nobody_can_take_the_workers_folder_between_the_start_and_the_first_client():
    server = Server("--worker-user", SOMEBODY, start=False)
    server.folder.chmod(0o1777)
    with server.start():
        run(*as_user(SOMEBODY - 1), "mkdir", server.folder / f"kerf-{SOMEBODY}", status=1)
        run(SQUARE, server.unix)


def test_a_server_inside_a_tenant_still_charges_that_tenant():
    around = KERF, "run", "--device=soft", "--tenant=outer", "--memory=8M", "--"
    with Server("--count-overhead=off", prefix=around) as server, Client(server.socket) as client:
        server.logs(f"workers are confined, and run as user {os.geteuid()}")
        client.malloc(6 << 20)
        assert client.try_malloc(6 << 20).result == 2


def test_without_landlock_a_server_with_keys_starts_only_when_told_to(tmp_path):
    serve = KERF, "serve", "--device=soft", "--listen=unix:socket", "--keys", tmp_path
    said = run(*WITHOUT_LANDLOCK, *serve, cwd=tmp_path, status=125).stderr
    assert "cannot confine workers (Landlock" in said and "--allow-unconfined" in said
    assert not list(tmp_path.iterdir())
    with Server("--allow-unconfined", prefix=WITHOUT_LANDLOCK) as server:
        server.logs("workers are not confined")
        run(SQUARE, server.tcp, env={"KERF_KEY": server.key})


def test_a_servers_tenants_take_turns_in_a_folder_that_nobody_else_can_write():
    server = Server("--weight", "2", start=False)
    public = server.env["KERF_ACTIVITY_DIR"] = server.folder / "public"
    public.mkdir()
    public.chmod(0o1777)
    with server.start():
        run(KERF, "run", "--device", server.unix, "--", BUILD / "examples/vector_add")
        (turns,) = server.folder.glob("kerf-*/.turns/.activity-*")
        assert [path.stat().st_mode & 0o77 for path in turns.parents[:2]] == [0, 0]
        assert not list(public.iterdir())
