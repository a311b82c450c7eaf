"""A record's text is read just as it was written, or refused with its line."""

import random

import pytest

from harness import ROOT
from probe.compare import differences
from probe.record import SECTIONS, Record, RecordError, parse

SAMPLE = (ROOT / "fuzz/gpu/seeds/sample").read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (SAMPLE, "", "line 1: this is no record"),
        ("record 1", "record 2", "line 1: only version 1"),
        ("\nend\n", "\n", "line 14: the record is cut short"),
        ("misuse\t", "misuse ", "line 6: expected a section, a question and an answer"),
        ("misuse\t", "abuse\t", "line 6: there is no section 'abuse'"),
        (
            "device\tname",
            "device\tversion\t1.0\ndevice\tname",
            "line 4: 'version' is answered twice",
        ),
        ("\t9.0", "\tnine", "line 5: 'nine' is no capability"),
        ("device\tdriver\tkerf\n", "", "does not give its device's driver"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(RecordError, match=message):
        parse(SAMPLE.replace(old, new))


def test_any_answers_are_read_back_in_their_order():
    generator = random.Random(1)

    def words():
        return "".join(generator.choices("ab0 *(,µ#=end", k=generator.randrange(1, 9)))

    for _ in range(200):
        more = {(generator.choice(SECTIONS), words()): words() for _ in range(20)}
        record = Record(parse(SAMPLE).answers | more)
        assert parse(record.text()).numbered() == record.numbered()


def test_a_damaged_record_is_refused_or_differs_only_where_it_was_damaged():
    generator, sound, outcomes = random.Random(1), parse(SAMPLE), set()
    for _ in range(3000):
        letters = list(SAMPLE)
        for _ in range(generator.randrange(1, 4)):
            letters[generator.randrange(len(letters))] = generator.choice([*"07f \n\t\r\0²-_", ""])
        text = "".join(letters)
        try:
            record = parse(text)
        except RecordError as error:
            assert str(error).startswith("line ")
            outcomes.add("refused")
            continue
        assert record.text() == text
        for difference in differences(record, sound):
            line = text.split("\n")[int(difference.split()[1].rstrip(":")) - 1]
            assert line not in SAMPLE.split("\n")
            outcomes.add("differs")
    assert outcomes == {"refused", "differs"}
