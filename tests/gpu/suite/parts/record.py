"""The probe's record of the driver, and whether kerf's drivers and layers give its answers."""

import sys

from probe.record import parse
from suite.host import ROOT
from suite.rig import Rig, Word
from suite.rows import expect, row

PROBE = sys.executable, "-B", ROOT / "tests/gpu/probe"


@row("make", 180)
def make(rig: Rig) -> str:
    """It goes beside the logs. Only one from NVIDIA's driver belongs in tests/gpu/records."""
    rig.env["TEST_BUILD_DIR"] = str(rig.build)
    path = rig.folder / "record"
    rig.run(*rig.under("bare"), *PROBE, "record", path)
    record = parse(path.read_text())
    unasked = [question for (_, question), answer in record.answers.items() if "unasked:" in answer]
    if record.is_from_a_gpu():
        (rig.host.logs / record.file_name()).write_text(record.text())
    (rig.host.kept / "record").write_text(record.text())
    expect(not unasked, f"{len(unasked)} questions could not be put\n" + "\n".join(unasked))
    expect(record.is_from_a_gpu() == rig.host.has_gpu, "the wrong driver answered")
    kept = f"in {record.file_name()}" if record.is_from_a_gpu() else "not kept: no GPU gave them"
    return f"{len(record.answers)} answers, {kept}"


def matches(rig: Rig, start: list[Word], *flags: str) -> str:
    path = rig.host.kept / "record"
    rig.env["TEST_BUILD_DIR"] = str(rig.build)
    checked = rig.run(*start, *PROBE, "check", path, *flags, status=None)
    summary = checked.says(r"^\d+ of \d+ lines differ")[0]
    expect(checked.returncode == 0, summary)
    return summary


def needs_record(rig: Rig) -> None:
    rig.needs((rig.host.kept / "record").exists(), "the row record/make before it")


@row("software-device", 60)
def the_software_device_answers_as_the_gpu(rig: Rig) -> str:
    rig.needs_gpu("there is nothing to compare the software device with")
    needs_record(rig)
    rig.device = "soft"
    rig.env |= {"KERF_SOFT_STRICT": "1", "KERF_SOFT_CAPABILITY": str(rig.host.capability)}
    return matches(rig, rig.under("bare"))


@row("{section}/limited", 60, section=("misuse", "capture"))
def the_hook_changes_no_answer(rig: Rig, section: str) -> str:
    needs_record(rig)
    return matches(rig, rig.under("limited"), "--sections", section)


@row("{section}/server", 60, section=("misuse", "attribute", "rule", "instruction"))
def a_server_changes_no_answer(rig: Rig, section: str) -> str:
    """Not so for captures, which are all relaxed there."""
    needs_record(rig)
    return matches(rig, rig.under("server"), "--sections", section)
