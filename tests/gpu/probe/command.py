"""The probe's command line."""

import argparse
import os
import sys
from pathlib import Path

from probe.asking import ROOT, ProbeError, make_record
from probe.compare import differences
from probe.kernels import DriverError
from probe.record import SECTIONS, Record, RecordError, parse


def read(path: Path) -> Record:
    try:
        return parse(path.read_bytes().decode(errors="replace"))
    except RecordError as error:
        raise ProbeError(f"{path}: {error}") from None


def is_in_tree(path: Path) -> bool:
    """Whether git could take the file. The build folders are no part of the tree."""
    path = path.resolve()
    return ROOT in path.parents and not path.relative_to(ROOT).parts[0].startswith("build")


def calls_program() -> Path:
    build = ROOT / os.environ.get("TEST_BUILD_DIR", "build")
    for folder in build, build / "carried":
        if (folder / "gpubin/probe_calls").exists():
            return folder / "gpubin/probe_calls"
    raise ProbeError(f"{build} has no gpubin/probe_calls; run 'make carry'")


def record_to(place: Path, sections: list[str]) -> int:
    known = make_record(calls_program(), [])
    path = place / known.file_name() if place.is_dir() else place
    if is_in_tree(path) and not known.is_from_a_gpu():
        raise ProbeError(
            f"{path} is in the tree, which takes records only from NVIDIA's driver, and one of "
            "kerf's drivers or its hook is answering; run this on a GPU, outside 'kerf run'"
        )
    text = make_record(calls_program(), sections).text()
    path.write_text(text, encoding="utf-8")
    print(f"{path}: {len(read(path).answers)} answers")
    return 0


def hold_to(path: Path, sections: list[str]) -> int:
    expected = read(path)
    actual = make_record(calls_program(), {key[0] for key in expected.answers} & set(sections))
    found = [f"{path}: {each}\n" for each in differences(expected, actual, sections)]
    asked = sum(key[0] in sections for key in expected.answers)
    print(f"{''.join(found)}{len(found)} of {asked} lines differ")
    return 1 if found else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="probe", description="Asks the selected CUDA driver.")
    parser.add_argument("action", choices=["record", "check"], help="write a record, or match one")
    parser.add_argument("path", type=Path, help="the record; or, to write one, a folder")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    options = parser.parse_args()
    try:
        return (record_to if options.action == "record" else hold_to)(
            options.path, options.sections
        )
    except (ProbeError, DriverError, OSError) as error:
        print(f"probe: {error}", file=sys.stderr)
        return 2
