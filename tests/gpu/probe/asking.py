"""Makes a record of the driver that this process is given."""

import re
import signal
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from probe import kernels
from probe.corners import CORNERS
from probe.instructions import FORMS
from probe.record import SECTIONS, Record

ROOT = Path(__file__).resolve().parents[3]
# See calls/ask.h.
ASK_AGAIN = 3
# Each costs seconds, so a section ends after this many.
MOST_HANGS = 3
# These would start the driver, act on another process, or ask for what is private to NVIDIA.
NOT_BEFORE_INIT = re.compile("cuInit$|cuCheckpoint|cuGetExportTable")


class ProbeError(Exception):
    pass


def entry_points() -> list[str]:
    symbols = re.findall(r"^ *\d+ +(cu\w+)", (ROOT / "api/driver.txt").read_text(), re.MULTILINE)
    return sorted(symbol for symbol in symbols if not NOT_BEFORE_INIT.match(symbol))


def ask_calls(program: Path, section: str) -> Iterator[tuple[str, str]]:
    """Starts the program again after each question that ended it."""
    symbols = entry_points() if section == "before-init" else []
    answered = hangs = 0
    while hangs < MOST_HANGS:
        command = [str(program), section, str(answered), *symbols]
        ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, errors="replace")
        *lines, broken_off = ended.stdout.split("\n")
        if broken_off:
            hung = ended.returncode == -signal.SIGALRM
            lines.append(f"{broken_off} {'hang' if hung else 'crash'}")
            hangs += hung
        if ended.returncode and not lines:
            raise ProbeError(f"{program.name} {section} failed with status {ended.returncode}")
        for question, _, answer in (line.partition("\t") for line in lines):
            # The layout of the source must not change a question.
            yield question.replace("( ", "(").replace("{ ", "{"), answer.strip()
        answered += len(lines)
        if ended.returncode == 0 and not broken_off:
            return


def ask_section(program: Path, section: str, record: Record) -> Iterable[tuple[str, str]]:
    if section == "corners":
        return ((name, " ".join(f"{v:x}" for v in values)) for name, (_, values) in CORNERS.items())
    if section == "instruction":
        architecture = int(record.device("capability").replace(".", ""))
        return kernels.ask([form for form in FORMS if form.since <= architecture])
    return ask_calls(program, section)


def make_record(program: Path, sections: Iterable[str] = SECTIONS) -> Record:
    """`program` is probe_calls. The section `device` is always there."""
    record = Record()
    for section in sorted({"device", *sections}, key=SECTIONS.index):
        for question, answer in ask_section(program, section, record):
            if (section, question) in record.answers:
                raise ProbeError(f"'{question}' is asked twice; reword or remove one")
            record.answers[section, question] = answer
    return record
