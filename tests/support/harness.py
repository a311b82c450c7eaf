"""Where the build's results are, and how tests start programs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from conditions import LACKS

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build"))
DEPS = ROOT / "build/deps"
SANITIZER = os.environ.get("TEST_SANITIZER", "")
STRICT = os.environ.get("KERF_SOFT_STRICT") == "1"

KERF = BUILD / "bin/kerf"
HOOK = BUILD / "lib/libcuda_hook.so"
SOFT = BUILD / "lib/kerf/soft"
RUNTIME = BUILD / "lib/kerf/runtime"
REMOTE = BUILD / "lib/kerf/remote"
TOOLKIT = DEPS / "cuda"
# NVIDIA's own driver library. It finds no GPU here, but it answers look-ups.
NVIDIA_DRIVER = DEPS / "driver/cuda-compat/libcuda.so.1"
needs_nvidia_driver = pytest.mark.skipif(
    not NVIDIA_DRIVER.exists(),
    reason="NVIDIA's driver library is not installed"
    if any(map(shutil.which, ("micromamba", "mamba", "conda")))
    else f"{LACKS} micromamba, which gets NVIDIA's driver library",
)

_OURS = ("KERF_", "CUDA_", "LIBCUDA_", "GPU_CORE_", "LD_PRELOAD", "LD_AUDIT")


def environment(extra=None):
    """This process's variables, less any setting that would steer a test, plus `extra`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_OURS)}
    # Tests run side by side, and must not see each other on the software device.
    kept["KERF_SOFT_STATE"] = "private"
    if STRICT:
        kept["KERF_SOFT_STRICT"] = "1"
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def run(*command, env=None, status=0, timeout=120, **options):
    """Runs a command to its end, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert status in (None, result.returncode), (
        f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def has_gpu():
    return run(KERF, "doctor", "--device", "native", status=None).returncode == 0


def portable_programs():
    """Programs that check their own results, and pass on every correct driver."""
    sources = (ROOT / "tests/programs").glob("*.cu")
    return sorted(BUILD / "programs" / source.stem for source in sources)
