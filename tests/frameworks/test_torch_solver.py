from pathlib import Path

from harness import DEPS, run

PYTHON = DEPS / "frameworks/torch/bin/python"
CASES = Path(__file__).with_name("torch_solver_cases.py")


def test_ffts_and_linear_algebra_match_the_cpus(kerf_run):
    result = run(*kerf_run, PYTHON, "-B", CASES, "transforms", "factorisations", timeout=900)
    assert result.stdout == "ok transforms\nok factorisations\n"
