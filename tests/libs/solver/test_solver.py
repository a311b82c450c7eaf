import pytest

from harness import BUILD, KERF, run
from serving import Server

ROUTINES = BUILD / "testbin/solver_routines"


@pytest.mark.parametrize("command", ["run", "check"])
def test_results_are_right_on_the_software_device(command):
    # LAPACK would complain of an argument on stdout.
    assert run(KERF, command, "--device", "soft", ROUTINES).stdout == "passed\n"


def test_results_are_right_through_a_server():
    with Server() as server:
        assert run(KERF, "run", "--device", server.unix, ROUTINES).stdout == "passed\n"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("matrix", "second matrix, 2 elements"),
        ("list", "matrix A, 1 elements"),
        ("workspace", "call's workspace"),
        ("pivot", "pivot 2 of a cuSOLVER call is 3"),
        ("block", "pivot 2 of a cuSOLVER call is -2"),
    ],
)
def test_a_bad_address_or_pivot_is_named_and_fails_the_context(fault, message):
    assert message in run(KERF, "run", "--device", "soft", ROUTINES, fault).stderr
    with Server() as server:
        run(KERF, "run", "--device", server.unix, ROUTINES, fault)
