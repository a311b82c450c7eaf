"""Whichever PyTorch the machine has, in each mode, with its time against a bare run."""

import functools
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

from suite.host import ROOT, environment
from suite.rig import Rig, Word
from suite.rows import MODES, expect, row

CASES = ROOT / "tests/gpu/programs/torch_work.py"
NVIDIAS = "lib(?:cublas|cudnn|cufft|cusolver|cusparse|nvJitLink|nvrtc)"
# Those whose calls a server carries, and two whole models.
LIBRARY_CASES = "resnet50", "transformer", "recurrent", "fft", "linalg", "sparse", "collectives"
DESCRIBE = (
    "import torch; print(torch.__version__, torch.version.cuda and torch._C._cuda_getArchFlags())"
)


@functools.cache
def installed() -> tuple[str, str]:
    """A Python that has PyTorch, and that PyTorch's version and architectures."""
    own = sys.executable if importlib.util.find_spec("torch") else None
    conda = ROOT / "build/deps/frameworks/torch/bin/python"
    python = os.environ.get("TEST_TORCH_PYTHON") or own or (str(conda) if conda.exists() else "")
    if not python:
        return "", ""
    command = [python, "-c", DESCRIBE]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=90)
    expect(result.returncode == 0, f"{python} cannot import torch\n{result.stderr}")
    return python, result.stdout.strip()


def link_libraries(rig: Rig, python: str) -> Path:
    """A folder with only NVIDIA's libraries, since conda keeps them beside its own OpenSSL."""
    links = rig.host.kept / "torch"
    if not links.exists():
        maps = rig.run(python, "-c", "import torch; print(open('/proc/self/maps').read())").stdout
        links.mkdir()
        for folder in {Path(path).parent for path in re.findall(rf"/\S*/{NVIDIAS}\S*", maps)}:
            for path in folder.iterdir():
                if re.match(NVIDIAS, path.name) and not (links / path.name).exists():
                    (links / path.name).symlink_to(path)
    return links


def prepare(rig: Rig, mode: str) -> list[Word]:
    """The command for a case in this mode, less the case's name."""
    python, build = installed()
    rig.needs("_" in build, "PyTorch for CUDA, in python3 or in TEST_TORCH_PYTHON")
    if not rig.host.has_gpu:
        rig.needs("compute_" in build, "a GPU: this PyTorch holds no PTX")
        rig.needs_cublas()
    # A worker needs NVIDIA's libraries on its path, and gets those that PyTorch came with.
    if mode == "server" and rig.host.has_gpu:
        rig.env["LD_LIBRARY_PATH"] = f"{link_libraries(rig, python)}:{rig.host.library_path()}"
    start = rig.under(mode)
    rig.env["LD_LIBRARY_PATH"] = rig.host.library_path(nvidia=False)
    sizes = "large" if rig.host.has_gpu else "small"
    return [*start, python, "-B", CASES, sizes]


@row("{case}/{mode}", 100, case=("training", "graph", "attention", "convolution"), mode=MODES)
def works(rig: Rig, case: str, mode: str) -> str:
    took = float(rig.run(*prepare(rig, mode), case).says(r"([\d.]+) ms a step")[1])
    rig.host.figures[f"torch/{case}/{mode}"] = took
    bare = rig.host.figures.get(f"torch/{case}/bare")
    if mode == "bare" or not bare:
        return f"{took:.2f} ms a step, in PyTorch {installed()[1].split()[0]}"
    return f"{took:.2f} ms a step: {took / bare:.2f} times bare"


@row("{case}/{mode}", 100, case=LIBRARY_CASES, mode=("bare", "server"))
def uses_a_library(rig: Rig, case: str, mode: str) -> str:
    return works(rig, case, mode)


@row(
    "quota/{allocator}",
    60,
    allocator=("backend:native", "expandable_segments:True", "backend:cudaMallocAsync"),
)
def runs_into_the_quota(rig: Rig, allocator: str) -> None:
    rig.env |= {"PYTORCH_ALLOC_CONF": allocator, "PYTORCH_CUDA_ALLOC_CONF": allocator}
    rig.run(*prepare(rig, "limited"), "quota")
