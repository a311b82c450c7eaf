"""Stream-ordered allocation through a server, and pools and virtual memory of the host."""

import re

import pytest

from conditions import plain_only
from harness import BUILD, KERF, run
from serving import Server

SCENARIOS = BUILD / "testbin/client_scenarios"
SMALL = {"KERF_SOFT_MEMORY": "96M"}
for_each_group = pytest.mark.parametrize("group", ["pools", "full_pools"])


@for_each_group
def test_scenarios_hold(group):
    with Server(env=SMALL) as server:
        run(KERF, "run", "--device", server.unix, SCENARIOS, group)


@plain_only
@for_each_group
def test_the_scenarios_hold_on_a_local_device_too(group):
    run(KERF, "run", "--device", "soft", SCENARIOS, group, env=SMALL)


def test_a_quota_denies_nothing_for_memory_that_the_client_holds_in_reserve():
    with Server("--memory", "96M") as server:
        assert "DENIED" not in run(KERF, "run", "--device", server.unix, SCENARIOS, "pools").stderr


def test_an_allocation_that_its_pool_has_room_for_takes_no_round_trip():
    with Server() as server:
        command = KERF, "run", "--device", server.unix, "--stats", SCENARIOS, "pool_costs"
        none, some = (run(*command, env={"ROUNDS": n}).stderr for n in (0, 10))
    totals = [int(re.search(r": (\d+) round trips, ", said)[1]) for said in (none, some)]
    # Each round makes 64 allocations and waits once. The first also asks what cannot change.
    assert totals[1] - totals[0] <= 10 + 3


@plain_only
def test_host_pages_are_counted_and_what_cannot_be_mirrored_is_named():
    with Server("--host-memory", "256M") as server:
        said = run(KERF, "run", "--device", server.unix, SCENARIOS, "host_pool_limits").stderr
    for cause in "not host memory", "only one address", "only plain device memory", "host-memory":
        assert cause in said
