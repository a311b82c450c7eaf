"""A skip is listed with its reason, and fails CI unless the machine is to blame."""

import sys

import pytest

from harness import ROOT, run

HEAD = "import pytest\nfrom conditions import lacks, only_if\n"
PASSES = "def test_passes(): pass\n"
LACKS = "def test_lacks(): lacks('a unicorn')\n"
SKIPS = "def test_skips(): pytest.skip('it is late')\n"
APART = "@only_if(False)\ndef test_apart(): assert False\n"


@pytest.fixture
def command(tmp_path):
    def write(tests):
        (tmp_path / "test_it.py").write_text(HEAD + tests)
        return sys.executable, "-m", "pytest", "-p", "conditions", tmp_path / "test_it.py"

    return write


def outcome(*words, policy=""):
    env = {"PYTHONPATH": ROOT / "tests/support", "SKIPS": policy, "TEST_SKIPS": ""}
    return run(*words, env=env, status=None)


def test_a_file_that_skips_everything_does_not_pass(command):
    assert outcome(*command(LACKS + SKIPS)).returncode == 77
    assert outcome(*command(LACKS + PASSES)).returncode == 0


@pytest.mark.parametrize(
    ("tests", "policy", "status", "ending"),
    [
        (PASSES + APART, "fail", 0, "Nothing was skipped.\n"),
        (LACKS, "fail", 0, "::test_lacks: this machine lacks a unicorn\n"),
        (PASSES + SKIPS, "", 0, "::test_skips: it is late\n"),
        (PASSES + SKIPS, "fail", 1, "cannot install may be skipped.\n"),
        (LACKS + "def test_fails(): assert False", "", 1, "lacks a unicorn\n"),
    ],
)
def test_a_run_ends_with_its_skips(command, tests, policy, status, ending):
    result = outcome(ROOT / "scripts/skips", *command(tests), policy=policy)
    assert (result.returncode, result.stdout[-len(ending) :]) == (status, ending)
