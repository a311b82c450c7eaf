"""Tests of `make test` that also apply to a GPU. They need build/deps, which does not travel."""

from suite.host import ROOT
from suite.rig import Rig
from suite.rows import row

DEPS = ROOT / "build/deps"


def pytest(rig: Rig, file: str, *flags: str) -> str:
    python = DEPS / "venv/bin/python"
    rig.needs(python.exists() and (rig.build.parent / "testbin").exists(), "a tree built here")
    rig.env |= {"TEST_CHECK_DEVICE": rig.device, "TEST_DEVICES": rig.device}
    rig.env["LD_LIBRARY_PATH"] = rig.host.library_path(nvidia=False)
    return rig.run(python, "-B", "-m", "pytest", "-q", ROOT / file, *flags).says(r"\d+ passed")[0]


@row("checker", 120)
def checker(rig: Rig) -> str:
    """Less what the parts `checker` and `programs` have."""
    others = "not planted_fault and not twins and not correct_program"
    return pytest(rig, "tests/check/test_faults.py", "-k", others)


@row("conda-{name}", 240, name=("llama", "torch"))
def frameworks(rig: Rig, name: str) -> str:
    rig.needs(
        (DEPS / "frameworks/distilgpt2.gguf").exists(), "what 'make test-frameworks' installs"
    )
    return pytest(rig, f"tests/frameworks/test_{name}.py")
