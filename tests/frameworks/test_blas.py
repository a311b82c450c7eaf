from pathlib import Path

from harness import DEPS, run

CASES = "products", "scaled_products", "batched_solvers", "magma"


def test_pytorchs_uses_of_cublas_match_the_cpu(kerf_run):
    program = DEPS / "frameworks/torch/bin/python", "-B", Path(__file__).with_name("blas_cases.py")
    result = run(*kerf_run, *program, *CASES, timeout=900)
    assert result.stdout == "".join(f"ok {case}\n" for case in CASES)
