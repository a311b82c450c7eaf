import re
from pathlib import Path

import pytest

from harness import DEPS, run

PYTHON = DEPS / "frameworks/torch/bin/python", "-B"
HERE = Path(__file__).parent


@pytest.mark.on("server")
def test_two_processes_share_a_tensor(kerf_run):
    assert run(*kerf_run, *PYTHON, HERE / "torch_sharing.py", timeout=900).stdout == "ok\n"


@pytest.mark.on("server")
def test_the_stream_ordered_allocator_adds_no_round_trip_to_a_step(kerf_run):
    command = *kerf_run, "--stats", *PYTHON, HERE / "torch_cases.py"
    allocator = {"PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync"}
    # The first run also pays a round trip for each image that the server has yet to keep.
    cases = "training", "steps", "more_steps"
    runs = [run(*command, case, env=allocator, timeout=900) for case in cases]
    _, few, many = (int(re.search(r"(\d+) round trips", each.stderr)[1]) for each in runs)
    assert many - few == 10
