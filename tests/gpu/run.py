"""The command line of scripts/test-gpu: finds the device, and runs the chosen rows."""

import argparse
import os
import re
import signal
import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "support"))

from suite import parts, table
from suite.host import ROOT, Host, doctor

NO_GPU = 77


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/test-gpu", description="Tests kerf on a GPU.")
    parser.add_argument("device", nargs="?", default="native", choices=["native", "soft"])
    parser.add_argument("--parts", default="", help=f"some of: {' '.join(parts.ORDER)}")
    parser.add_argument("--only", default="", metavar="REGEX", help="rows whose name matches")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="by default build/test-gpu")
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    parser.add_argument("--probe", action="store_true", help="only look for the GPU")
    options = parser.parse_args()

    names = options.parts.replace(",", " ").split() or parts.ORDER
    if unknown := [name for name in names if name not in parts.ORDER]:
        parser.error(f"there is no part '{unknown[0]}'; use some of: {' '.join(parts.ORDER)}")
    try:
        wanted = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only '{options.only}' is no regular expression: {error}")
    found = {name: [row for row in parts.load(name) if wanted.search(row.name)] for name in names}
    options.rows = {name: rows for name, rows in found.items() if rows}
    if not options.rows:
        parser.error(f"no row matches '{options.only}'; --list names them")
    return options


def main() -> int:
    options = parse()
    if options.list:
        print("\n".join(row.name for rows in options.rows.values() for row in rows))
        return 0

    build = (ROOT / os.environ.get("TEST_BUILD_DIR", "build")).resolve()
    # Looking for the GPU comes first, so that a machine without one builds no test programs.
    kerfs = [kerf for kerf in (build / "bin/kerf", build / "carried/bin/kerf") if kerf.exists()]
    if kerfs:
        usable, report = doctor(kerfs[0], options.device)
        if not usable:
            print(f"{report}test-gpu: no usable GPU here, so nothing was run")
            return NO_GPU
        if options.probe:
            return 0
    if build / "carried/bin/kerf" not in kerfs:
        sys.exit(f"test-gpu: {build}/carried is missing; run 'make carry' where kerf can be built")

    logs = (options.logs or build / "test-gpu").resolve()
    try:
        logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"test-gpu: cannot make {logs}: {error.strerror}; choose another folder for logs")
    print(report, flush=True)
    # As an exception, so that the row's processes are ended.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with Host(options.device, build / "carried", logs, report) as host:
        return 0 if table.run_parts(host, options.rows) else 1


if __name__ == "__main__":
    sys.exit(main())
