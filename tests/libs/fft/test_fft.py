import pytest

from conditions import plain_only
from harness import BUILD, KERF, run
from serving import Server

PLANS, TRANSFORMS = BUILD / "testbin/fft_plans", BUILD / "testbin/fft_transforms"
programs = pytest.mark.parametrize("program", [PLANS, TRANSFORMS], ids=lambda path: path.name)


@programs
@pytest.mark.parametrize("command", ["run", "check"])
def test_results_are_right_on_the_software_device(command, program):
    assert run(KERF, command, "--device", "soft", program).stdout == "passed\n"


@plain_only
@pytest.mark.parametrize("vectors", ["baseline", "avx2"])
def test_results_are_right_with_narrower_vectors(vectors):
    ran = run(KERF, "run", "--device", "soft", TRANSFORMS, env={"KERF_SOFT_VECTORS": vectors})
    assert ran.stdout == "passed\n"


@programs
def test_results_are_right_through_a_server(program):
    with Server() as server:
        assert run(KERF, "run", "--device", server.unix, program).stdout == "passed\n"


def test_a_plans_work_area_counts_against_the_quota_until_the_plan_ends():
    run(KERF, "run", "--device", "soft", "--memory", "1G", PLANS, "memory")
    with Server() as server:
        run(KERF, "run", "--device", server.unix, PLANS, "memory")


@pytest.mark.parametrize("which", ["input", "output", "work"])
def test_an_array_outside_the_device_is_named_and_left_alone(which):
    said = run(KERF, "run", "--device", "soft", PLANS, which).stderr
    assert f"'s {which}" in said
    assert "not all in device memory" in said
    with Server() as server:
        run(KERF, "run", "--device", server.unix, PLANS, which)
