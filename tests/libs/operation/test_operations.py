import pytest

from harness import BUILD, KERF, run


@pytest.mark.parametrize(
    "mode", [["run", "--compute", "90"], ["check"], ["check", "--mode", "ptx"]], ids=" ".join
)
def test_an_operation_is_ordered_captured_and_kept_to_device_memory(mode):
    ran = run(KERF, *mode, "--device", "soft", BUILD / "testbin/queued_operations")
    assert ran.stdout == "passed\n"
    assert "the sum, 1 elements at 0x" in ran.stderr
