from pathlib import Path

from harness import DEPS, run

PYTHON = DEPS / "frameworks/torch/bin/python"


def test_sparse_operations_match_the_cpus_dense_ones(kerf_run):
    cases = Path(__file__).with_name("sparse_cases.py")
    assert run(*kerf_run, PYTHON, "-B", cases, timeout=900).stdout == "ok\n"
