"""Large FFTs and factorisations in PyTorch: the software device against the CPU itself."""

import json
import subprocess
from pathlib import Path

from report import BUILD, table

PYTHON = BUILD / "deps/frameworks/torch/bin/python"


def main() -> None:
    if not PYTHON.exists():
        print("\nskipped FFTs and factorisations: make test-frameworks installs PyTorch")
        return
    timings = Path(__file__).with_name("solver_timings.py")
    said = subprocess.check_output([BUILD / "bin/kerf", "run", "--device=soft", PYTHON, timings])
    rows = [
        (name, f"{1e3 * cpu:.1f}", f"{1e3 * device:.1f}", f"{device / cpu:.2f}")
        for name, cpu, device in map(json.loads, said.splitlines())
    ]
    table("FFTs and factorisations in PyTorch", ["call", "CPU, ms", "device, ms", "ratio"], rows)


if __name__ == "__main__":
    main()
