"""PyTorch's convolutions, norms, recurrent layers and attention, with cuDNN as it is by default."""

import re
from pathlib import Path

import pytest

from harness import DEPS, run

CASES = DEPS / "frameworks/torch/bin/python", "-B", Path(__file__).with_name("dnn_cases.py")
NAMES = ["convolutions", "fused", "norms", "recurrent", "dropout", "ctc", "sampling"]
NAMES += ["attention", "training"]


def test_results_match_the_cpus(kerf_run):
    assert run(*kerf_run, *CASES, *NAMES, timeout=900).stdout.split()[1::2] == NAMES


@pytest.mark.on("server")
def test_a_training_step_waits_only_where_the_program_does(kerf_run):
    # The first run also pays a round trip for each image that the server has yet to keep.
    cases = "steps", "steps", "more_steps"
    runs = [run(*kerf_run, "--stats", *CASES, case, timeout=900) for case in cases]
    _, few, many = (int(re.search(r"(\d+) round trips", each.stderr)[1]) for each in runs)
    assert many - few == 5
