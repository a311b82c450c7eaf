"""What the software driver's own calls cost, apart from running kernels."""

import os
import subprocess

from report import BUILD, table


def duration(nanoseconds: float) -> str:
    for unit, scale in (("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= scale:
            return f"{nanoseconds / scale:.1f} {unit}"
    return f"{nanoseconds:.0f} ns"


def main() -> None:
    settings = os.environ | {"KERF_SOFT_STATE": "private"}
    output = subprocess.check_output(BUILD / "benchbin/soft_calls", env=settings, text=True)
    rows = []
    for line in output.splitlines():
        what, ours, baseline, theirs = line.split("\t")
        ratio = f"{float(ours) / float(theirs):.2f}"
        rows.append((what, duration(float(ours)), baseline, duration(float(theirs)), ratio))
    table("The software driver", ("", "time", "baseline", "its time", "ratio"), rows)


if __name__ == "__main__":
    main()
