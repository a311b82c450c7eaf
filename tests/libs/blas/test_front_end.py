import re

import pytest

from harness import BUILD, DEPS, KERF, RUNTIME, TOOLKIT, run
from serving import Server

ROUTINES = BUILD / "testbin/blas_routines"


def test_results_are_right_on_the_software_device():
    assert run(KERF, "run", "--device", "soft", ROUTINES).stdout.count("ok ") == 8


def test_the_checker_sees_what_a_routine_writes():
    assert run(KERF, "check", "--device", "soft", ROUTINES).stdout.count("ok ") == 8


def test_results_are_right_through_a_server():
    # The worker calls what it takes for NVIDIA's cuBLAS, and here gets ours.
    with Server() as server:
        assert run(KERF, "run", "--device", server.unix, ROUTINES).stdout.count("ok ") == 8


def test_a_step_costs_only_the_round_trip_of_its_own_wait():
    with Server() as server:
        runs = [run(KERF, "run", "--device", server.unix, "--stats", ROUTINES, n) for n in (1, 51)]
    few, many = (int(re.search(r"(\d+) round trips", each.stderr)[1]) for each in runs)
    assert many - few == 50


def test_an_operation_that_is_not_served_is_named_and_fails_every_later_wait():
    with Server() as server:
        for device in "soft", server.unix:
            said = run(KERF, "run", "--device", device, ROUTINES, "unserved").stderr
            assert "cublasSasum_v2 is not supported" in said


def test_an_unserved_type_and_a_matrix_outside_the_device_are_named():
    said = run(KERF, "run", "--device", "soft", ROUTINES, "misbehave").stderr
    assert "cublasGemmEx with these arguments is not supported" in said
    assert "not all in device memory" in said
    assert re.search(
        "not served +cublasSasum_v2", run(KERF, "doctor", "--device=soft", ROUTINES).stdout
    )


@pytest.mark.parametrize("library", ["libcublas.so.13", "libcublasLt.so.13"])
def test_every_call_is_exported_under_nvidias_symbol_version(library):
    def exports(path):
        return set(re.findall(r" [TW] (cublas\S+)", run("nm", "-D", path).stdout))

    theirs, *_ = *TOOLKIT.glob(f"lib64/{library}"), *DEPS.glob(f"cublas/*/*/lib/{library}")
    assert exports(RUNTIME / library) >= exports(theirs) != set()
