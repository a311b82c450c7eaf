"""Real Python clients, unchanged, on the software device and through a server."""

import os
import sys
from pathlib import Path

import pytest

from harness import KERF, TOOLKIT, run

# Each script checks its own results.
CLIENTS = ["use_bindings", "use_core", "use_numba", "use_pycuda"]


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """PyCUDA runs nvcc, and keeps what it has compiled."""
    return {
        "PATH": f"{TOOLKIT / 'bin'}:{os.environ['PATH']}",
        "PYCUDA_CACHE_DIR": tmp_path_factory.mktemp("pycuda"),
    }


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("script", CLIENTS)
def test_a_client_computes_the_right_results_with_no_finding(device, tools, script, command):
    program = sys.executable, Path(__file__).with_name(f"{script}.py")
    result = run(KERF, command, "--device", device, "--", *program, env=tools, timeout=300)
    assert result.stdout == "right\n"
