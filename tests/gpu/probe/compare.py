"""Which answers of a record another driver must give too, and where it does not."""

import functools
import math
import re
from collections.abc import Container, Iterator

from probe.corners import Float
from probe.form import Form, Values
from probe.instructions import FORMS
from probe.record import SECTIONS, Key, Record

# Kept for people to read: who answered, what CUDA leaves undefined, and one chip's figures.
NOT_COMPARED = ("device", "stale", "size")
# What follows from the compute capability. Other attributes describe a chip or its machine.
FIXED_ATTRIBUTES = re.compile(
    "MAX_(THREADS|BLOCKS?|GRID|SHARED_MEMORY|REGISTERS)_|MAXIMUM_(TEXTURE|SURFACE)|MAX_PITCH"
    "|COMPUTE_CAPABILITY_|WARP_SIZE|TOTAL_CONSTANT_MEMORY|RESERVED_SHARED_MEMORY|.*_ALIGNMENT$"
)
# Nobody need copy a crash, and nothing is known where a question could not be put.
NO_ANSWER = re.compile(r"\b(crash|hang|absent)$|\bunasked:")


def is_compared(key: Key, answer: str) -> bool:
    section, question = key
    if section == "attribute":
        return bool(FIXED_ATTRIBUTES.match(question))
    return section not in NOT_COMPARED and not NO_ANSWER.search(answer)


def numbers_agree(form: Form, kind: Float, operands: Values, expected: int, actual: int) -> bool:
    wanted, got = kind.value(expected), kind.value(actual)
    # The ISA leaves the sign and payload of a NaN open.
    if expected == actual or math.isnan(wanted) and math.isnan(got):
        return True
    if not form.bound:
        return False
    given = [kind.value(operand) for operand in operands]
    bound = form.bound(kind, wanted, given)
    if bound is None:
        return True
    # For zeros, infinities and NaNs, the ISA has a table of exact results.
    if not all(each and math.isfinite(each) for each in given) or not math.isfinite(wanted):
        return False
    # Each of the two may be that far from the true result, and none is finer than its format.
    return abs(wanted - got) <= max(2 * bound, kind.ulp(0))


def results_agree(form: Form, operands: Values, expected: int, actual: int) -> bool:
    if expected == actual or form.unspecified and form.unspecified(operands):
        return True
    kind, count = form.floats()
    if not kind or max(expected, actual) >> count * kind.width:
        return False
    for shift in range(0, count * kind.width, kind.width):
        wanted, got, *given = (
            n >> shift & (1 << kind.width) - 1 for n in (expected, actual, *operands)
        )
        if not numbers_agree(form, kind, tuple(given), wanted, got):
            return False
    return True


@functools.cache
def instruction_questions() -> dict[str, tuple[Form, list[Values]]]:
    return {asked: (form, each) for form in FORMS for asked, each in form.questions().items()}


def instruction_difference(question: str, expected: str, actual: str) -> str | None:
    form, tried = instruction_questions().get(question, (None, []))
    words = expected.split(" "), actual.split(" ")
    if not form or not all(
        len(each) == len(tried) and all(re.fullmatch("[0-9a-f]{1,16}", word) for word in each)
        for each in words
    ):
        return f"{expected} is recorded, and the answer is {actual}"
    for index, (operands, wanted, got) in enumerate(zip(tried, *words, strict=True)):
        if not results_agree(form, operands, int(wanted, 16), int(got, 16)):
            where = f"in lane {index}" if form.by_warp else f"for {operands[-1]:x}"
            return f"{where}, {wanted} is recorded, and the answer is {got}"
    return None


def differences(
    expected: Record, actual: Record, sections: Container[str] = SECTIONS
) -> Iterator[str]:
    """One text for each line of `expected` that `actual` falls short of."""
    for line, key, wanted in expected.numbered():
        got = actual.answers.get(key)
        if got == wanted or key[0] not in sections or not is_compared(key, wanted):
            continue
        if got is None:
            problem: str | None = "there is no answer; if the probe has changed, record again"
        elif key[0] == "instruction":
            problem = instruction_difference(key[1], wanted, got)
        else:
            problem = f"{wanted} is recorded, and the answer is {got}"
        if problem:
            yield f"line {line}: {key[0]}: {key[1]}: {problem}"
