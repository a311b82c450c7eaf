"""The machine that the rows run on: its device, its libraries, and the carried build."""

import contextlib
import os
import re
import site
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CUDART = "libcudart.so.13"
CUBLAS = ("libcublas.so.13", "libcublasLt.so.13")

_STEERING = re.compile(
    "KERF_(?!SOFT_)|LD_AUDIT|LD_PRELOAD|CUDA_(MEM_QUOTA|CORE_|DEVICE_(MEMORY|SM)_)|LIBCUDA_LOG"
)
# Without persistence mode, NVIDIA's driver takes seconds to start for each process that is alone.
_KEEP_AWAKE = "import ctypes, sys; ctypes.CDLL('libcuda.so.1').cuInit(0); sys.stdin.read()"


def environment() -> dict[str, str]:
    """The caller's variables, less those that would steer a row."""
    return {name: value for name, value in os.environ.items() if not _STEERING.match(name)}


def doctor(kerf: Path, device: str) -> tuple[bool, str]:
    """Whether the device is usable, and what `kerf doctor` says."""
    command = [str(kerf), "doctor", "--device", device]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    return result.returncode == 0, result.stdout + result.stderr


def can_load(library: str) -> bool:
    """Asks the loader, in a process of its own, so that this one stays small."""
    command = [sys.executable, "-I", "-S", "-c", f"import ctypes; ctypes.CDLL('{library}')"]
    return subprocess.run(command, env=environment(), capture_output=True).returncode == 0


def nvidia_folders() -> list[Path]:
    """Where a toolkit, or the wheels that come with PyTorch, keep NVIDIA's libraries."""
    homes = [Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
    homes += [ROOT / "build/deps/cuda", ROOT / "build/deps/cublas/nvidia/cu13"]
    homes += sorted(Path("/usr/local").glob("cuda*"))
    homes += [Path(packages, "nvidia/cu13") for packages in site.getsitepackages()]
    return [home / folder for home in homes for folder in ("lib64", "lib")]


class Host(contextlib.ExitStack):
    """Use it in a `with`. It lasts for the whole run."""

    def __init__(self, device: str, build: Path, logs: Path, report: str) -> None:
        super().__init__()
        self.device, self.build, self.logs = device, build, logs
        self.kerf = build / "bin/kerf"
        self.has_gpu = device == "native"
        # NVIDIA's devices come first in the report.
        found = re.search(r"compute capability (\d+\.\d+)", report)
        self.capability = found[1] if found and self.has_gpu else None
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kerf-gpu-")))
        # A server's workers may run as another user, and need the links.
        folder.chmod(0o755)
        # What earlier rows measured or made, for later ones to compare with.
        self.figures: dict[str, float] = {}
        self.kept = folder

        self.links = folder / "links"
        self.link_what_is_missing()
        self.has_cublas = (self.links / "nvidia" / CUBLAS[0]).exists() or can_load(CUBLAS[0])
        if self.has_gpu:
            command = [sys.executable, "-c", _KEEP_AWAKE]
            self.enter_context(subprocess.Popen(command, env=environment(), stdin=subprocess.PIPE))

    def link_what_is_missing(self) -> None:
        """A library that the loader finds by itself gets no link, so nothing is hidden."""
        for folder in ("system", "nvidia"):
            (self.links / folder).mkdir(parents=True)
        spare = self.build / "spare"
        for path in spare.iterdir():
            if path.name != CUDART and not can_load(path.name):
                (self.links / "system" / path.name).symlink_to(path)
        for names in (CUDART,), CUBLAS:
            folders = [each for each in (*nvidia_folders(), spare) if (each / names[0]).exists()]
            if folders and not can_load(names[0]):
                for name in names:
                    (self.links / "nvidia" / name).symlink_to(folders[0] / name)

    def library_path(self, nvidia: bool = True) -> str:
        """A framework brings its own build of NVIDIA's libraries, and does without `nvidia`."""
        folders = [os.environ.get("LD_LIBRARY_PATH"), self.links / "system"]
        return ":".join(str(each) for each in (*folders, nvidia and self.links / "nvidia") if each)
