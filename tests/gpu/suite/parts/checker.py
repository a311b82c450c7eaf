"""The checker finds each planted fault in the modes that a GPU has, and none in its twin."""

import json
import shutil
from types import SimpleNamespace

from planted import CALL_FAULTS, GLOBAL_FAULTS, HOST_PROGRAM, KERNEL_PROGRAM, Fault
from suite.rig import Rig, Word
from suite.rows import expect, row


def check(rig: Rig, mode: str, *program: Word) -> SimpleNamespace:
    """The result of `kerf check`, with its findings. `server` is `ptx` mode through a server."""
    if mode == "server":
        rig.device, mode = rig.serve().unix, "ptx"
    path = rig.folder / "report.json"
    ended = rig.run(*rig.checked(mode, "--leaks", "--json", path), *program, status=None)
    said = {"stdout": ended.stdout, "stderr": ended.stderr, "returncode": ended.returncode}
    return SimpleNamespace(**json.loads(path.read_text()), **said)


@row(
    "{program.name}-fixed/{mode}",
    60,
    program=(KERNEL_PROGRAM, HOST_PROGRAM),
    mode=("ptx", "calls", "server"),
)
def twins_have_no_finding(rig: Rig, program: str, mode: str) -> str:
    result = check(rig, mode, rig.build / program, "--fixed")
    expect(not result.findings, f"{len(result.findings)} findings")
    expect(result.returncode == 0, f"exit status {result.returncode}")
    unchecked = [note for note in result.notes if "IPC" not in note]
    expect(not unchecked, f"something went unchecked: {unchecked}")
    return f"{len(result.stdout.split())} cases"


@row("{fault.name}/{mode}", 20, fault=GLOBAL_FAULTS[::8] + CALL_FAULTS[::8], mode=["server"])
@row("{fault.name}/{mode}", 20, fault=CALL_FAULTS, mode=["calls"])
@row("{fault.name}/{mode}", 20, fault=GLOBAL_FAULTS, mode=["ptx"])
def is_found(rig: Rig, fault: Fault, mode: str) -> str:
    result = check(rig, mode, rig.build / fault.program, fault.name)
    kinds = sorted({finding["kind"] for finding in result.findings})
    expect(fault.kind in kinds, f"no {fault.kind} among the findings: {kinds}")
    host_lines = bool(shutil.which("addr2line"))
    fault.assert_found(result, host_lines)
    judged = host_lines or all("line" in finding for finding in result.findings)
    return fault.kind + ("" if judged else "; the host's lines need addr2line, and were not judged")


@row(
    "{case}/calls",
    20,
    case=("write_past_end", "managed_overrun", "pool_overrun", "write_after_free", "graph_overrun"),
)
def a_kernel_that_runs_as_it_is_leaves_a_trace(rig: Rig, case: str) -> None:
    kinds = [
        each["kind"] for each in check(rig, "calls", rig.build / KERNEL_PROGRAM, case).findings
    ]
    expect(kinds.count("stray-write") == 1, f"not one stray-write among the findings: {kinds}")


@row("null_pointer/calls", 20)
def a_kernel_that_the_device_stops_is_named(rig: Rig) -> None:
    findings = check(rig, "calls", rig.build / KERNEL_PROGRAM, "null_pointer").findings
    found = [(finding["kind"], finding.get("kernel")) for finding in findings]
    expect(("out-of-bounds", "mark(int*, int)") in found, f"the findings are {found}")
