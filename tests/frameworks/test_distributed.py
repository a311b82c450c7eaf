from pathlib import Path

import pytest

from harness import DEPS, run

DEVICE_SETTINGS = {"KERF_SOFT_DEVICES": 2}
PYTHON = DEPS / "frameworks/torch/bin/python"
CASES = "collectives", "ddp", "fsdp", "fsdp2"


@pytest.mark.on("soft", "server")
def test_two_ranks_under_a_compute_limit_match_one_process(kerf_run):
    script = Path(__file__).with_name("torch_distributed.py")
    command = *kerf_run, "--compute", "30", PYTHON, "-B", script, *CASES
    result = run(*command, env=DEVICE_SETTINGS, timeout=900)
    assert result.stdout.splitlines() == [f"ok {case}" for case in CASES]
