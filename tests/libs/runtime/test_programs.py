"""The portable programs and the examples pass on our runtime and the software device."""

import pytest

from harness import BUILD, RUNTIME, SOFT, portable_programs, run

ON_SOFT = {"LD_PRELOAD": RUNTIME / "libcudart.so.13", "LD_LIBRARY_PATH": SOFT}


@pytest.mark.parametrize("program", portable_programs(), ids=lambda path: path.name)
def test_a_portable_program_passes_without_a_message_from_kerf(program):
    said = run(program, env=ON_SOFT).stderr
    assert "kerf:" not in said.replace("kerf: a GPU would have moved", "")


def test_the_vector_example_adds_correctly():
    assert run(BUILD / "examples/vector_add", env=ON_SOFT).stdout.endswith(": 0 wrong\n")


def test_the_limits_example_is_denied_nothing_without_limits():
    lines = run(BUILD / "examples/limits", env=ON_SOFT).stdout.splitlines()
    assert lines[:2] == ["allocate 64 MiB: allowed", "allocate 100 MiB: allowed"]
    assert lines[-1] == "results of 13 launches: correct"
