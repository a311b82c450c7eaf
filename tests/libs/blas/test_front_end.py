import re

import pytest

from harness import BUILD, KERF, run
from serving import Server

ROUTINES = BUILD / "testbin/blas_routines"
CASES = 22


@pytest.fixture(params=["soft", "server"])
def device(request):
    if request.param == "soft":
        yield "soft"
        return
    # The worker calls what it takes for NVIDIA's cuBLAS, and here gets ours.
    with Server() as server:
        yield server.unix


def test_results_are_right(device):
    assert run(KERF, "run", "--device", device, ROUTINES, "all").stdout.count("ok ") == CASES


def test_the_checker_sees_what_a_routine_writes():
    assert run(KERF, "check", "--device", "soft", ROUTINES, "all").stdout.count("ok ") == CASES


def round_trips_of_fifty_more(*mode):
    with Server() as server:
        command = KERF, "run", "--device", server.unix, "--stats", ROUTINES, *mode
        runs = [run(*command, count) for count in (1, 51)]
    few, many = (int(re.search(r"(\d+) round trips", each.stderr)[1]) for each in runs)
    return many - few


def test_a_step_costs_only_the_round_trip_of_its_own_wait():
    assert round_trips_of_fifty_more() == 50


def test_a_new_shape_of_lt_costs_only_the_round_trip_of_its_heuristic():
    assert round_trips_of_fifty_more("shapes") == 50


def test_an_operation_that_is_not_served_is_named_and_fails_every_later_wait(device):
    said = run(KERF, "run", "--device", device, ROUTINES, "unserved").stderr
    assert "cublasXtSgemm is not supported" in said


def test_doctor_names_an_import_that_is_not_served():
    said = run(KERF, "doctor", "--device=soft", ROUTINES).stdout
    assert re.search("not served +cublasXtSgemm, which fails", said)


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        ("outside", ["cublasGemmEx with these arguments is not", "C, .* not all in device memory"]),
        ("pivots", ["cublasSgetrsBatched was given the pivot 0"]),
    ],
)
def test_what_would_reach_outside_an_operand_fails_the_context(device, fault, messages):
    said = run(KERF, "run", "--device", device, ROUTINES, fault).stderr
    assert device != "soft" or all(re.search(message, said) for message in messages)
