"""Large convolutions through our cuDNN on the software device, against PyTorch on the CPU."""

import json
import subprocess
from pathlib import Path

from report import BUILD, table

PYTHON = BUILD / "deps/frameworks/torch/bin/python"


def main() -> None:
    if not PYTHON.exists():
        print("\nskipped convolutions: make test-frameworks installs PyTorch")
        return
    program = PYTHON, Path(__file__).with_name("convolutions.py")
    times = json.loads(
        subprocess.check_output([BUILD / "bin/kerf", "run", "--device", "soft", *program])
    )
    rows = [
        (name, f"{cpu * 1e3:.0f}", f"{device * 1e3:.0f}", f"{device / cpu:.2f}")
        for name, (cpu, device) in times.items()
    ]
    titles = ["convolution", "PyTorch on the CPU, ms", "software device, ms", "ratio"]
    table("A convolution of 8 pictures in floats, forward and back", titles, rows)


if __name__ == "__main__":
    main()
