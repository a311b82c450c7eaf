import random
import re

import pytest

from harness import ROOT, TOOLKIT
from kerfapi import table

TEXT = (ROOT / "api/driver.txt").read_text()
# Declared for Windows and for Tegra: NVIDIA's driver for Linux PCs has neither.
ELSEWHERE = {"cuWGLGetDevice", "cuEventCreateFromEGLSync"}


def test_the_table_covers_every_entry_point_of_cuda_13_0():
    declared = {
        (name, int(version), bool(suffix))
        for path in (TOOLKIT / "include").glob("cuda*Typedefs.h")
        for name, version, suffix in re.findall(
            r"\*\s*PFN_(cu\w+?)_v(\d{4,5})(_pt..)?\)", path.read_text()
        )
        if int(version) <= 13000 and name not in ELSEWHERE
    }
    assert {(e.name, e.since, e.per_thread) for e in table.parse(TEXT)} == declared


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 cuA 2000\n1 cuB 2000", "line 2: 1 is used twice"),
        ("1 cuA 2000\n\n2 cuA 3000", "line 3: cuA is used twice"),
        ("# note\n1 cuA", "line 2: expected ID SYMBOL SINCE"),
        ("1 cuA_ptsz 7000", "line 1: cuA has no row"),
    ],
)
def test_a_bad_row_is_named_by_its_line(text, message):
    with pytest.raises(table.TableError, match=message):
        table.parse(text)


def damaged(text):
    generator = random.Random(1)
    for _ in range(2000):
        letters = list(text)
        for _ in range(generator.randrange(1, 4)):
            letters[generator.randrange(len(letters))] = generator.choice("12 \n#_A\t\0²{(=:")
        yield "".join(letters)


def test_a_damaged_table_is_read_or_refused_with_a_line():
    for text in damaged("1 cuA 2000 x\n  y # note\n2 cuA_ptsz 7000\n3 cuB_v2 3020\n"):
        try:
            entries = table.parse(text)
        except table.TableError as error:
            assert str(error).startswith("line ")
        else:
            assert len({entry.wire_id for entry in entries}) == len(entries)
