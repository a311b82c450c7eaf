"""The strict device hands out garbage, so what is zero there was cleared by the worker."""

import pytest

from harness import BUILD, KERF, run
from serving import Server

PROGRAM = BUILD / "testbin/worker_fresh_memory"
STRICT = {"KERF_SOFT_STRICT": "1"}


def test_without_a_server_the_program_finds_garbage():
    said = run(KERF, "run", "--device", "soft", PROGRAM, env=STRICT, status=1)
    assert "count_set" in said.stderr


@pytest.mark.parametrize("limits", [[], ["--memory", "1G", "--compute", "90"]])
def test_through_a_server_all_fresh_memory_is_zero(limits):
    with Server(*limits, env=STRICT) as server:
        assert run(KERF, "run", "--device", server.unix, PROGRAM).stdout.count("ok ") == 6
