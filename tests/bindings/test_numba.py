"""The tests that come with numba-cuda: a quick part, or with TEST_NUMBA=all every module."""

import importlib.util
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from conditions import LACKS, record_skip
from harness import KERF, run

QUICK = [
    "cudadrv.test_cuda_driver",
    "cudadrv.test_cuda_memory",
    "cudadrv.test_cuda_ndarray",
    "cudadrv.test_events",
    "cudapy.test_cooperative_groups",
    "cudapy.test_matmul",
    "cudapy.test_sm",
]
FOLDERS = ["core", "cudadrv", "cudapy", "doc_examples", "nrt"]
# Tests that cannot pass, by the start of their names.
EXCUSED = {
    "test_set_registers_no_max": "counts the registers of machine code",
    "test_cpu_and_cuda_": "Numba and numba-cuda stamp their shared cache differently",
    "test_ipc_": "cuda-bindings 13.5 hides the bytes of an IPC handle from numba-cuda",
    "test_staged": "the same",
}
# What the quick part may skip for: a newer chip than the default, and NVIDIA's static runtime.
QUICK_SKIPS = ("requires cc >= 9.0", "could not import 'cupy'")
# numba-cuda's repository has this fixture, and its package does not.
FIXTURE = """
import pytest

@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    request.cls._dump_failed_filechecks = False
"""


def batches():
    """The whole suite gets a process for each module, since some tests spoil their context."""
    if os.environ.get("TEST_NUMBA") != "all":
        return [pytest.param(QUICK, id="quick")]
    root = Path(importlib.util.find_spec("numba_cuda").origin).parent / "numba/cuda/tests"
    paths = [path for folder in FOLDERS for path in sorted(root.glob(f"{folder}/test_*.py"))]
    return [pytest.param([f"{path.parent.name}.{path.stem}"], id=path.stem) for path in paths]


@pytest.mark.parametrize("modules", batches())
def test_numbas_own_tests_pass(device, modules, tmp_path, request):
    (tmp_path / "conftest.py").write_text(FIXTURE)
    # The modules can only be imported through the name that numba-cuda redirects.
    for number, module in enumerate(modules):
        (tmp_path / f"test_{number}.py").write_text(f"from numba.cuda.tests.{module} import *\n")
    inner = sys.executable, "-m", "pytest", "-q", "--tb=short", "--junitxml=results.xml"
    said = run(KERF, "run", "--device", device, *inner, cwd=tmp_path, status=None, timeout=900)

    cases = ElementTree.parse(tmp_path / "results.xml").findall(".//testcase")
    failed = [case.get("name") for case in cases if {"failure", "error"} & {e.tag for e in case}]
    skips = [skip.get("message") for case in cases for skip in case.findall("skipped")]
    passed = len(cases) - len(failed) - len(skips)
    print(f"{passed} passed, {len(failed)} failed, {len(skips)} skipped")
    assert cases
    assert [name for name in failed if not name.startswith(tuple(EXCUSED))] == [], said.stdout
    if modules == QUICK:
        assert [reason for reason in skips if not reason.startswith(QUICK_SKIPS)] == []
        assert passed >= 120
        for reason in skips:
            record_skip(request.node.nodeid, f"{LACKS} a GPU for a test of Numba's: {reason}")
    elif not passed:
        pytest.skip(f"none of its tests passed; it skipped for: {'; '.join(sorted(set(skips)))}")
