"""`make test-gpu` in a copy that scripts/carry made, on a machine with no build tools."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import ROOT, SOFT, run

CARRY = ROOT / "scripts/carry"
# Quick rows of each part that can run in such a copy.
QUICK = (
    "^basics/(?!quota|rate)|^programs/graphs/|^record/(make|misuse/limited)"
    "|^tenants/(a-killed|nvml/|.*/small)"
    "|^checker/(write_past_end|double_free)/|^sm90/warps/|^shares/cost-at-5us/memory"
    "|^torch/graph/bare"
)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    copy = tmp_path_factory.mktemp("elsewhere") / "kerf"
    run(CARRY, copy)
    return copy


@pytest.fixture(scope="module")
def make(tree):
    tools = tree.parent / "tools"
    tools.mkdir()
    for name in "make", "bash", "sh", "env", "dirname":
        (tools / name).symlink_to(shutil.which(name))
    # Outside its virtual environment, Python has none of our packages.
    (tools / "python3").symlink_to(Path(sys.executable).resolve())

    def test_gpu(*settings, status=0, env=()):
        command = "env", "-i", f"PATH={tools}", "KERF_SOFT_STRICT=1", *env, "make", "test-gpu"
        return run(*command, "DEVICE=soft", *settings, cwd=tree, status=status).stdout

    return test_gpu


def results(table):
    return dict(re.findall(r"^(\w+/\S+) +(passed|FAILED|skipped) ", table, re.MULTILINE))


def test_all_that_travels_fits_into_64_mib(tree):
    assert [path.name for path in (tree / "build").iterdir()] == ["carried"]
    assert sum(path.stat().st_size for path in tree.rglob("*") if path.is_file()) <= 64 << 20


def test_a_tree_that_is_too_large_is_refused(tmp_path):
    refusal = run(CARRY, tmp_path / "copy", env={"CARRY_MOST_MIB": 5}, status=1).stderr
    assert "and may take 5" in refusal


def test_no_spare_library_is_ours_or_a_driver(tree):
    spare = {path.name: path for path in (tree / "build/carried/spare").iterdir()}
    assert {"libisal.so.2", "libssl.so.3", "libzstd.so.1"} <= set(spare)
    assert not [name for name in spare if re.match(r"libcublas|libcuda\.|libnvidia|libkerf", name)]
    assert b"kerf" not in spare["libcudart.so.13"].read_bytes()


def test_rows_of_every_part_run_or_say_why_not(make, tmp_path):
    table = make(f"ONLY={QUICK}", f"LOGS={tmp_path}/logs")
    found = results(table)
    skipped = {name for name, result in found.items() if result == "skipped"}
    assert all(re.search("/static|/nvidia|^torch/", name) for name in skipped), table
    assert all(re.search(rf"{name} +skipped .* needs \w", table) for name in skipped), table
    assert {found[f"programs/graphs/{mode}"] for mode in ("limited", "server")} == {"passed"}
    # A record of the software device is not left where it could be taken for a GPU's.
    logs = {path.name for path in (tmp_path / "logs").iterdir()}
    assert logs == {f"{name.partition('/')[0]}.log" for name in found}
    assert len(logs) == 8


def test_our_cublas_in_front_of_nvidias_fails_its_row(make, tmp_path):
    for name in "libcublas.so.13", "libcublasLt.so.13":
        (tmp_path / name).symlink_to(SOFT / name)
    table = make("ONLY=nvidia-libraries", env=[f"LD_LIBRARY_PATH={tmp_path}"], status=2)
    assert re.search("FAILED .* is ours, and stands in front of NVIDIA's", table)


def test_a_program_that_was_not_built_fails_and_the_others_still_run(make, tree):
    (tree / "examples/never_built.cu").touch()
    table = make("PARTS=programs", "ONLY=(never_built|vector_add)/bare", status=2)
    assert results(table) == {
        "programs/never_built/bare": "FAILED",
        "programs/vector_add/bare": "passed",
    }
    assert "never_built" in (tree / "build/test-gpu/programs.log").read_text()
