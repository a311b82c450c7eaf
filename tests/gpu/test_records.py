"""The software device gives the answers that GPUs have given."""

import pytest

from conditions import lacks
from probe.record import parse
from probing import RECORDS, hold_software_device_to

FOUND = sorted(RECORDS.glob("*"))


@pytest.mark.parametrize("path", FOUND or [None], ids=lambda path: path.name if path else "none")
def test_the_software_device_matches_the_record(path):
    if not path:
        lacks("a record from a GPU in tests/gpu/records: 'make test-gpu PARTS=record' makes one")
    assert parse(path.read_text()).is_from_a_gpu(), "only a GPU's record belongs in the tree"
    hold_software_device_to(path)
