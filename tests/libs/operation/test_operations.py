import pytest

from harness import BUILD, KERF, run

PROGRAM = BUILD / "testbin/queued_operations"


@pytest.mark.parametrize(
    "mode", [["run", "--compute", "90"], ["check"], ["check", "--mode", "ptx"]], ids=" ".join
)
def test_an_operation_is_ordered_and_captured(mode):
    assert run(KERF, *mode, "--device", "soft", PROGRAM).stdout == "passed\n"


def test_an_operation_is_kept_to_device_memory():
    ran = run(KERF, "run", "--device", "soft", PROGRAM, "astray")
    assert "the sum, 1 elements at 0x" in ran.stderr
