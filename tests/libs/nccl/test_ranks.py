import re

import pytest

from conditions import only_if
from harness import BUILD, KERF, STRICT, run
from serving import Server

RANKS = BUILD / "testbin/nccl_ranks"
THREE = {"KERF_SOFT_DEVICES": 3}
RESULTS = "reductions", "movements", "same_bits", "messages", "order", "graphs", "host_buffers"
LIVES = "children", "comings_and_goings", "forming", "bad_arguments", "mismatches", "aborts"


@pytest.fixture(scope="module")
def servers():
    with Server(env=THREE) as large, Server() as small:
        yield large, small


@pytest.fixture(params=["soft", "unix", "tcp", "two servers"])
def device(request):
    """Flags that lead to at least three devices. Of two servers, the first has one."""
    if request.param == "soft":
        return "--device", "soft"
    large, small = request.getfixturevalue("servers")
    return {
        "unix": ("--device", large.unix),
        "tcp": ("--device", large.tcp, "--key", large.key),
        "two servers": ("--device", f"{small.unix},{large.unix}"),
    }[request.param]


def on(*devices):
    return pytest.mark.parametrize("device", devices, indirect=True)


def play(kerf, how, *scenarios, ranks=3, env=THREE):
    ran = run(KERF, *kerf, RANKS, how, *scenarios, env=env)
    assert sorted(ran.stdout.splitlines()) == sorted(f"ok {name}" for name in scenarios * ranks)
    return ran.stderr


def test_processes_get_the_right_results_and_errors(device):
    said = play(("run", *device), "processes", *RESULTS, *LIVES, "stale_graph")
    assert re.search(r"rank 0 has ncclReduce \(count 2.*rank 1 has ncclAllGather", said)
    assert re.search(r"the send buffer, 4194304 bytes at 0x\w+, is not all in device memory", said)


@on("two servers")
def test_threads_of_one_process_do_too(device):
    play(("run", *device), "threads", *RESULTS[1:], *LIVES)


@on("tcp")
def test_results_are_right_where_the_server_fetches_them(device):
    play(("run", *device), "processes", *RESULTS[1:], env={"KERF_NO_WRITE_TRACKING": 1})


@on("soft", "tcp")
def test_an_operation_that_waits_holds_up_nothing_else(device):
    play(("run", *device), "processes", "crossed", "meanwhile", "walk_out")


@on("soft", "tcp")
def test_a_captured_operation_outlives_its_graph_in_updates_and_copies(device):
    play(("run", *device), "processes", "graph_update", "graph_copies")


@on("soft", "tcp")
@pytest.mark.parametrize("scenario", ["aborted_graph", "revoked_graph"])
def test_a_graph_fails_only_if_it_is_launched_after_its_communicator_has_ended(device, scenario):
    said = play(("run", *device), "processes", scenario)
    assert said.count("a graph was launched after its communicator was") == 3


@on("soft", "tcp")
def test_a_count_that_is_refused_pins_no_memory(device):
    play(("run", *device), "processes", "oversized")


@on("soft", "tcp")
def test_a_captured_operation_may_use_memory_that_its_graph_allocates(device):
    play(("run", *device), "processes", "graph_memory")


def test_one_thread_can_drive_all_devices(device):
    assert run(KERF, "run", *device, RANKS, "one_thread", env=THREE).stdout == "ok one_thread\n"


def test_processes_can_share_one_device_under_a_compute_limit():
    play(("run", "--device", "soft", "--compute", "30"), "processes", *RESULTS[1:], env={})


def test_the_checker_finds_nothing():
    play(("check", "--device", "soft"), "processes", *RESULTS[1:])


@on("soft", "tcp")
def test_ranks_go_on_without_one_that_was_killed(device):
    assert "has lost rank" in play(("run", *device), "processes", "death", ranks=2)


@pytest.mark.parametrize(
    "device",
    [pytest.param(name, marks=only_if(not STRICT)) for name in ("soft", "tcp")],
    indirect=True,
)
def test_a_program_that_asks_for_no_error_gets_one_from_its_wait(device):
    said = play(("run", *device), "processes", "death_unnoticed", ranks=2)
    assert "ncclCommAbort was not called" in said


@on("tcp")
def test_a_step_asks_the_server_only_where_the_program_waits(device):
    def round_trips(steps):
        said = play(("run", *device, "--stats"), "threads", "steps", env={"TEST_STEPS": steps})
        return int(re.search(r"(\d+) round trips", said)[1])

    assert round_trips(21) - round_trips(1) == 3 * 20
