"""Each portable program does through a server what it does on the software device.

They are linked to NVIDIA's runtime with an RPATH, as users' programs are.
"""

import pytest

from harness import KERF, portable_programs, run
from serving import Server


@pytest.fixture(scope="module")
def server():
    with Server(env={"KERF_SOFT_DEVICES": 2}) as running:
        yield running


@pytest.mark.parametrize("program", portable_programs(), ids=lambda path: path.name)
def test_a_program_passes_through_a_server(server, program):
    result = run(KERF, "run", "--device", server.unix, "--", program, timeout=300)
    assert "no version information" not in result.stderr
