"""Changing a server's tenants while their clients run."""

import os
import signal
import stat
import struct
import sys
import time
from pathlib import Path

import pytest

from conditions import lacks, plain_only
from harness import BUILD, KERF, run
from serving import Server, eventually

from . import kerf_protocol as wire
from .kerf_protocol import Client, Refused
from .test_serve import MIB, connect


def may_allocate(client, size):
    reply = client.try_malloc(size)
    if not reply.result:
        client.free(struct.unpack_from("<Q", reply.data)[0])
    return not reply.result


def comes_to_have(client, quota):
    return eventually(lambda: may_allocate(client, quota) and not may_allocate(client, quota + MIB))


def kerf_set(keys, *words, status=0):
    return run(KERF, "set", "--keys", keys, *words, status=status)


def test_an_edited_limits_file_reaches_running_clients_whenever_they_came():
    with Server("--no-tls", "--memory", "64M") as server:
        limits = server.keys / "alice.limits"
        limits.write_text("memory = 16M\n")
        with connect(server) as first:
            assert comes_to_have(first, 16 * MIB)
            limits.write_text("memory = 8M\n")
            assert comes_to_have(first, 8 * MIB)
            with connect(server) as second:
                assert comes_to_have(second, 8 * MIB)
                kerf_set(server.keys, "alice", "--memory", "32M")
                assert comes_to_have(first, 32 * MIB) and comes_to_have(second, 32 * MIB)

                limits.write_text("memory = lots\n")
                server.logs("line 1.*running clients keep their limits")
                assert comes_to_have(first, 32 * MIB)
                limits.unlink()
                assert comes_to_have(first, 64 * MIB) and comes_to_have(second, 64 * MIB)
        assert server.log().count("running clients keep their limits") == 1


def test_a_limits_file_is_followed_through_a_link_and_a_dangling_one_keeps_the_tenant_out():
    with Server("--no-tls") as server:
        target = server.folder / "elsewhere"
        (server.keys / "alice.limits").symlink_to(target)
        with pytest.raises(Refused, match="limits"):
            connect(server)
        server.logs("alice.limits is a link to a file that does not exist")
        target.write_text("memory = 16M\n")
        with connect(server) as client:
            kerf_set(server.keys, "alice", "--memory", "8M")
            assert target.read_text() == "memory = 8M\n"
            assert comes_to_have(client, 8 * MIB)


def test_a_raised_limit_reaches_a_client_that_read_it_before_the_server_saw_the_change():
    with Server("--no-tls") as server:
        target = server.folder / "elsewhere"
        target.write_text("memory = 8M\n")
        (server.keys / "alice.limits").symlink_to(target)
        with connect(server) as first:
            assert comes_to_have(first, 8 * MIB)
            target.write_text("memory = 16M\n")
            second = connect(server)
            second.succeed(wire.SYNC)
            os.kill(server.workers()[0], signal.SIGKILL)
        with second:
            assert comes_to_have(second, 16 * MIB)


def stalling_server(call):
    """While the file that is returned exists, the server's next child to make that call waits."""
    server = Server("--no-tls", start=False)
    gate = server.folder / "gate"
    server.env |= {"LD_PRELOAD": BUILD / "testbin/libstall.so", f"STALL_{call}": gate}
    return server.start(), gate


def test_a_limit_that_changes_while_a_worker_starts_reaches_it():
    server, gate = stalling_server("setpgid")
    with server:
        gate.touch()
        with Client(("127.0.0.1", server.port)) as client:
            client.negotiate(server.key.read_text())
            kerf_set(server.keys, "alice", "--memory", "8M")
            time.sleep(0.3)
            gate.unlink()
            client.attach()
            assert comes_to_have(client, 8 * MIB)


def test_of_two_changes_in_quick_succession_the_later_holds():
    server, gate = stalling_server("alarm")
    with server, connect(server) as client:
        client.succeed(wire.SYNC)
        gate.touch()
        kerf_set(server.keys, "alice", "--memory", "16M")
        assert eventually(Path(f"{gate}.taken").exists)
        kerf_set(server.keys, "alice", "--memory", "8M")
        time.sleep(0.3)
        gate.unlink()
        assert eventually(lambda: server.log().count("has new limits") == 2)
        assert may_allocate(client, 8 * MIB) and not may_allocate(client, 9 * MIB)


def test_a_server_that_adopts_orphans_as_in_a_container_keeps_no_dead_child():
    # 36 is PR_SET_CHILD_SUBREAPER.
    adopt = "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)\n"
    adopt += "os.execv(sys.argv[1], sys.argv[1:])"
    with Server("--no-tls", prefix=(sys.executable, "-c", adopt)) as server, connect(server):
        kerf_set(server.keys, "alice", "--memory", "8M")
        server.logs("has new limits")
        children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
        if not children.exists():
            lacks("lists of children in /proc")
        assert eventually(lambda: len(children.read_text().split()) == 1)


def test_installing_the_same_files_again_changes_nothing():
    with Server("--no-tls") as server:
        bob = server.keygen("bob", "--memory", "8M")
        files = {path: path.read_text() for path in (bob, bob.with_suffix(".limits"))}
        with connect(server, bob) as client, connect(server) as witness:
            for path, text in files.items():
                path.unlink()
                path.touch(0o600)
                time.sleep(0.02)
                path.write_text("\ufeff" + text.replace("\n", "\r"))
            # By now the server has had every doubt, and has acted on a later one.
            server.key.unlink()
            server.logs(r"\(alice\): ended: its key was revoked")
            with pytest.raises(ConnectionError):
                witness.read(1)
            client.succeed(wire.SYNC)
            assert "new limits" not in server.log()


def test_set_with_keys_changes_only_what_it_is_given(tmp_path):
    run(KERF, "keygen", "alice", "--keys", tmp_path)
    limits = tmp_path / "alice.limits"
    assert kerf_set(tmp_path, "alice", "--compute", "50").stdout == "compute = 50\n"
    assert stat.S_IMODE(limits.stat().st_mode) == 0o600

    limits.write_bytes(b"# ticket 7\r\nKERF_MEMORY=8G\r\nmemory_1 = 1G\r\nrate = 5 # agreed")
    limits.chmod(0o640)
    result = kerf_set(tmp_path, "alice", "--memory", "1=2G", "--weight", "2")
    assert result.stdout == "memory = 8G,1=2G\nrate = 5\nweight = 2\n"
    assert limits.read_bytes() == b"# ticket 7\r\nrate = 5 # agreed\nmemory = 8G,1=2G\nweight = 2\n"
    assert stat.S_IMODE(limits.stat().st_mode) == 0o640


def test_set_with_keys_refuses_what_it_cannot_do_whole(tmp_path):
    run(KERF, "keygen", "alice", "--keys", tmp_path)
    assert "keygen" in kerf_set(tmp_path, "bob", "--rate", "1", status=125).stderr
    assert "cannot be a tenant" in kerf_set(tmp_path, "../alice", "--rate", "1", status=125).stderr
    limits = tmp_path / "alice.limits"
    limits.write_text("memroy = 1G\n")
    assert "memroy" in kerf_set(tmp_path, "alice", "--rate", "1", status=125).stderr
    assert limits.read_text() == "memroy = 1G\n"
    assert sorted(os.listdir(tmp_path)) == ["alice.key", "alice.limits"]


def run_as_client(server, *command):
    return run(KERF, "run", "--device", server.unix, "--", *command, env=server.env)


@pytest.mark.parametrize(("quota", "is_full"), [("64M", False), ("1G", True)])
def test_a_refusal_says_whether_the_quota_or_the_device_is_full(quota, is_full):
    with Server("--memory", quota, env={"KERF_SOFT_MEMORY": "128M"}) as server:
        steps = ["device:0", f"alloc:{600 * MIB}"]
        said = run_as_client(server, BUILD / "testbin/hook_actor", *steps).stderr
    assert said.count("DENIED") == 1
    assert ("the device is full" in said) == is_full


@plain_only  # a sanitizer's kernels are too slow to keep a device busy
def test_a_client_takes_no_turns_against_its_own_worker():
    with Server("--compute", "50") as server:
        shares = run_as_client(server, BUILD / "testbin/limit_workload", "ms=2000").stdout.split()
    # With turns it got a twentieth of its share.
    assert 10 < 100 * sum(map(float, shares)) / len(shares) < 56


@pytest.mark.parametrize(
    ("server_flags", "tenant_flags", "is_charged"),
    [([], [], True), (["--count-overhead=off"], [], False), ([], ["--count-overhead=off"], False)],
)
def test_a_clients_code_is_charged_unless_that_is_off(server_flags, tenant_flags, is_charged):
    ptx = b".version 8.0\n.target sm_80\n.address_size 64\n.entry k(){ret;}\n" + b" " * 3 * MIB
    with (
        Server("--no-tls", *server_flags) as server,
        connect(server, server.keygen("bob", "--memory", "1G", *tenant_flags)) as client,
    ):
        client.succeed(wire.SYNC)
        # The default must outlast a change of the other limits.
        kerf_set(server.keys, "bob", "--memory", "16M")
        server.logs("tenant bob has new limits")
        client.load(ptx, b"k")
        assert may_allocate(client, 8 * MIB)
        assert may_allocate(client, 16 * MIB) != is_charged
