import re
from pathlib import Path

import pytest

from harness import DEPS, run

BIN = DEPS / "frameworks/torch/bin"
CASES = BIN / "python", "-B", Path(__file__).with_name("torch_cases.py")


@pytest.mark.parametrize("case", ["operations", "training", "generation", "triton"])
def test_results_match_the_cpus(kerf_run, case, tmp_path):
    result = run(*kerf_run, *CASES, case, env={"TRITON_CACHE_DIR": tmp_path}, timeout=900)
    assert result.stdout == f"ok {case}\n"


@pytest.mark.on("soft", "server")
def test_the_doctor_passes_it_and_knows_its_libraries_are_served(kerf_run):
    kerf, _, *device = kerf_run
    report = run(kerf, "doctor", *device, BIN / "python").stdout
    assert re.search(r"torch \S+ would run\n.*compute capability 12.0", report)
    assert not re.search("cublas|cudnn|cufft|cusolver|cusparse|nccl", report)


@pytest.mark.parametrize("expandable", [False, True])
def test_a_quota_is_shown_and_raises_pytorchs_own_error(kerf_run, expandable):
    allocator = {"PYTORCH_ALLOC_CONF": f"expandable_segments:{expandable}"}
    result = run(*kerf_run, "--memory", "256M", *CASES, "quota", env=allocator, timeout=900)
    assert result.stdout == "ok quota\n"


@pytest.mark.on("soft", "server")
def test_a_library_that_is_not_served_is_named(kerf_run):
    code = f"""
from ctypes import CDLL, byref, c_void_p
curand, generator = CDLL("{BIN.parent}/lib/libcurand.so.10"), c_void_p()
assert not curand.curandCreateGenerator(byref(generator), 100)
assert not curand.curandGenerateSeeds(generator)
"""
    result = run(*kerf_run, CASES[0], "-c", code, status=1, timeout=900)
    assert re.search(r"libcurand\S* carries NVIDIA's CUDA runtime", result.stderr)


@pytest.mark.on("server")
def test_a_second_run_sends_no_code(kerf_run):
    runs = [run(*kerf_run, "--stats", *CASES, "steps", timeout=900) for _ in range(2)]
    assert int(re.search(r"(\d+) bytes sent", runs[1].stderr)[1]) < 1_000_000


@pytest.mark.on("server")
def test_a_training_step_waits_only_where_the_program_does(kerf_run):
    # The first run also pays a round trip for each image that the server has yet to keep.
    cases = "steps", "steps", "more_steps"
    runs = [run(*kerf_run, "--stats", *CASES, case, timeout=900) for case in cases]
    _, few, many = (int(re.search(r"(\d+) round trips", each.stderr)[1]) for each in runs)
    assert many - few == 10
