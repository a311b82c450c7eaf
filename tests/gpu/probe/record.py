"""The text of a record: a head with the version, one answer a line, and a line that ends it.

A line has a section, a question and an answer, with tabs between them.
"""

import re
from dataclasses import dataclass, field

VERSION = 1
HEAD, END = "kerf-gpu-record", "end"
SECTIONS = (
    *("device", "before-init", "misuse", "stale", "capture"),
    *("attribute", "size", "rule", "corners", "instruction"),
)
# What every record says of its device.
DEVICE = {
    "driver": "NVIDIA|kerf",
    "version": r"\d+\.\d+",
    "name": ".+",
    "capability": r"\d{1,3}\.\d",
}

Key = tuple[str, str]


class RecordError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass
class Record:
    # By section and question, in the order of the lines.
    answers: dict[Key, str] = field(default_factory=dict)

    def device(self, what: str) -> str:
        return self.answers["device", what]

    def is_from_a_gpu(self) -> bool:
        return self.device("driver") == "NVIDIA"

    def file_name(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.device("name").lower())
        return f"{'-'.join(words)}-cuda-{self.device('version')}.record"

    def numbered(self) -> list[tuple[int, Key, str]]:
        """Each answer with the number of its line."""
        return [(line, *each) for line, each in enumerate(self.answers.items(), 2)]

    def text(self) -> str:
        lines = ("\t".join((*key, answer)) for key, answer in self.answers.items())
        return "\n".join((f"{HEAD} {VERSION}", *lines, END, ""))


def parse(text: str) -> Record:
    """Reads just what Record.text writes, so that equal records have equal files."""
    head, *lines = text.split("\n")
    if not head.startswith(f"{HEAD} "):
        raise RecordError(1, f"this is no record: it must start with '{HEAD} {VERSION}'")
    if head != f"{HEAD} {VERSION}":
        raise RecordError(1, f"only version {VERSION} can be read; use the kerf that made it")
    if lines[-2:] != [END, ""]:
        raise RecordError(len(lines) + 1, f"the record is cut short: it must end with '{END}'")

    record = Record()
    for number, line in enumerate(lines[:-2], 2):
        fields = line.split("\t")
        if len(fields) != 3 or not all(each and each.isprintable() for each in fields):
            raise RecordError(number, "expected a section, a question and an answer, between tabs")
        section, question, answer = fields
        if section not in SECTIONS:
            raise RecordError(number, f"there is no section '{section}'")
        if (section, question) in record.answers:
            raise RecordError(number, f"'{question}' is answered twice")
        if section == "device" and not re.fullmatch(DEVICE.get(question, ".+"), answer, re.ASCII):
            raise RecordError(number, f"'{answer}' is no {question}")
        record.answers[section, question] = answer
    for what in DEVICE:
        if ("device", what) not in record.answers:
            raise RecordError(len(lines), f"the record does not give its device's {what}")
    return record
