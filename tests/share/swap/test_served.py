"""Swapping on a server, where it is a limit of the tenant's key."""

import json

import pytest

from harness import KERF, run
from serving import Server, eventually
from swapping import DEVICE_MIBS, MIB

MOST = DEVICE_MIBS * 7 // 10 & ~1


@pytest.fixture
def server():
    server = Server(env={"KERF_SOFT_MEMORY": f"{DEVICE_MIBS}M"}, start=False)
    server.env["KERF_SWAP_DIR"] = server.folder
    with server.start():
        yield server


def client(device, server, tenant, *flags):
    return device.start("--device", server.tcp, "--key", server.keygen(tenant, *flags))


def view(server, name):
    shown = run(KERF, "top", "--json", "--server", server.unix).stdout
    return next(tenant for tenant in json.loads(shown)["tenants"] if tenant["name"] == name)


def swapped_mibs(server, name):
    return view(server, name)["devices"][0]["memory"]["swapped"] / MIB


def test_clients_that_do_not_fit_together_take_turns(device, server):
    jobs = [client(device, server, name, "--swap") for name in ("bea", "cid")]
    for job in jobs:
        job.do("ordered 4", "virtual 4", f"plain {MOST}", "capture", "instantiate")
        job.send("work 300 10")
    assert [job.answer()[0] for job in jobs] == [0, 0]
    assert view(server, "bea")["swap"]["moving_seconds"] > 0


def test_an_idle_client_holds_no_memory_and_stays_within_its_host_memory(device, server):
    job = client(device, server, "bea", "--swap", "--host-memory", "100M")
    job.do("plain 200")
    run(KERF, "set", "bea", "--keys", server.keys, "--idle", "0.2")
    assert eventually(lambda: swapped_mibs(server, "bea") == 200)
    job.do("step", "check", "plain 4")
    job.finish()


def test_the_administrator_suspends_a_tenant_on_the_server(device, server):
    job = client(device, server, "bea", "--swap")
    job.do("plain 20")
    assert "20.0 MiB swapped" in run(KERF, "suspend", "bea", env=server.env).stdout
    job.send("check")
    assert not job.has_answer(1) and view(server, "bea")["swap"]["state"] == "suspended"
    run(KERF, "resume", "bea", env=server.env)
    assert job.answer() == [0]


def test_clients_share_memory_by_ipc_handles(device, server):
    key = server.keygen("bea", "--swap")
    owner, guest = (device.start("--device", server.tcp, "--key", key) for _ in range(2))
    guest.do("open " + " ".join(map(str, owner.do("plain 10", "plain 40", "export"))))
    assert "10.0 MiB swapped" in run(KERF, "suspend", "bea", env=server.env).stdout
    run(KERF, "resume", "bea", env=server.env)
    guest.do("step", "check", "close")
    owner.do("bumped", "check", "free")


def test_a_clients_own_flag_has_no_effect_and_that_is_said(device, server):
    job = device.job("a", "plain 4", flags=["--device", server.unix])
    assert "limits of the tenant's key" in job.log()
    assert "is suspended on the server" in device.kerf("suspend", "a", status=125).stderr
