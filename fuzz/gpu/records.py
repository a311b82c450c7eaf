"""Reading and comparing the probe's records. A text is read, or refused with a line."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports():
    from probe import compare, record

SOUND = record.parse((Path(__file__).parent / "seeds/sample").read_text())


def read(data: bytes) -> None:
    text = data.decode(errors="replace")
    try:
        found = record.parse(text)
    except record.RecordError as error:
        if not str(error).startswith("line "):
            raise
        return
    assert found.text() == text
    assert "/" not in found.file_name()
    assert not any(compare.differences(found, found))
    for one, other in (found, SOUND), (SOUND, found):
        assert all(each.startswith("line ") for each in compare.differences(one, other))


atheris.Setup(sys.argv, read)
atheris.Fuzz()
