"""Handles that pass between two clients of a server."""

import socket
import subprocess

import pytest

from conditions import lacks
from harness import BUILD, environment, run
from serving import Server, needs_confinement

SCENARIOS = BUILD / "testbin/client_scenarios"


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        yield running


def converse(address, **keys):
    """Runs two groups of scenarios, each with its key and one end of a socket."""
    clients = []
    ends = socket.socketpair(type=socket.SOCK_SEQPACKET)
    for (group, key), end in zip(keys.items(), ends, strict=True):
        env = {"KERF_DEVICE": address, "PEER": end.fileno(), "CMOCKA_TEST_ABORT": 1}
        env |= {"KERF_KEY": key} if key else {}
        with end:
            clients.append(
                subprocess.Popen([SCENARIOS, group], env=environment(env), pass_fds=[end.fileno()])
            )
    try:
        assert [client.wait(240) for client in clients] == [0, 0]
    finally:
        for client in clients:
            client.kill()


def test_clients_of_one_tenant_share_memory_events_and_pools(server):
    key = server.keygen("bob", "--memory", "1G")
    converse(server.tcp, lender=key, borrower=key)


def test_clients_of_the_unix_socket_share_them_too(server):
    converse(server.unix, lender=None, borrower=None)


def test_another_tenants_handles_are_refused(server):
    converse(server.tcp, keeper=server.key, stranger=server.keygen("carol"))


def test_the_quota_holds_for_memory_whose_owner_has_let_go(server):
    key = server.keygen("dave", "--memory", "64M", "--count-overhead=off")
    converse(server.tcp, leaver=key, heir=key)


def test_the_quota_holds_for_memory_whose_owner_has_freed_it_and_ended(server):
    key = server.keygen("erin", "--memory", "64M", "--count-overhead=off")
    converse(server.tcp, tidy_leaver=key, tidy_heir=key)


def test_the_quota_holds_for_imported_memory_whose_free_is_still_queued(server):
    key = server.keygen("frank", "--memory", "64M", "--count-overhead=off")
    converse(server.tcp, pool_leaver=key, pool_heir=key)


@pytest.mark.parametrize("heir", ["event_heir", "green_heir"])
def test_the_quota_holds_for_the_memory_that_an_event_keeps(server, heir):
    key = server.keygen(heir, "--memory", "256M", "--count-overhead=off")
    converse(server.tcp, event_leaver=key, **{heir: key})


def test_the_quota_holds_for_the_block_around_a_small_allocation(server):
    key = server.keygen("heidi", "--memory", "64M", "--count-overhead=off")
    converse(server.tcp, small_lender=key, small_heir=key)


def test_memory_that_opens_where_other_memory_has_just_closed_is_not_taken_for_it(server):
    converse(server.unix, small_lender=None, readers=None)


@needs_confinement
def test_an_event_is_waited_for_where_proc_hides_other_processes():
    script = 'mount -t proc -o hidepid=2,gid=65000 proc /proc && exec "$@"'
    hiding = "unshare", "--mount", "sh", "-c", script, "sh"
    if run(*hiding, "true", status=None).returncode:
        lacks("permission to mount /proc")
    with Server(prefix=hiding) as server:
        converse(server.unix, slow_recorder=None, waiter=None)


def test_the_quota_holds_for_virtual_memory_whose_owner_has_ended(server):
    key = server.keygen("ivan", "--memory", "64M", "--count-overhead=off")
    converse(server.tcp, virtual_leaver=key, virtual_heir=key)
