"""One form of a PTX instruction: its operands, the values to try, and a kernel for that."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from probe.corners import CORNERS, FLOATS, TRIED, Float, corners_of

WARP = 32
BLOCK = 4 * WARP
# A thread has this many 64-bit words: first the operands, and in the end the result in the first.
WORDS = 4
OPERANDS = ("%a", "%b", "%c", "%e")

# How far a result may be from the true one, given its format, itself and the operands. None stands
# for a result that the ISA leaves open.
Bound = Callable[[Float, float, list[float]], float | None]
Values = tuple[int, ...]

KERNEL = """
.visible .entry {name}(.param .u64 data) {{
    .reg .b64 %global, %wide, %x<8>;
    .reg .b32 %index, %lane, %shared, %t<16>;
    .reg .b16 %h<2>;
    .reg .pred %p<2>;
    .shared .align 16 .b8 cells[{cell_bytes}];
    mov.u32 %lane, %laneid;
    mov.u32 %t0, %tid.x;
    mov.u32 %shared, cells;
    mad.lo.u32 %shared, %t0, 16, %shared;
    mov.u32 %index, %ctaid.x;
    mad.lo.u32 %index, %index, {block}, %t0;
    ld.param.u64 %global, [data];
    mad.wide.u32 %global, %index, {thread_bytes}, %global;
    {body}
    st.global.u64 [%global], %wide;
    ret;
}}
"""


def width_of(kind: str) -> int:
    return CORNERS[corners_of(kind)][0]


def declare(register: str, kind: str) -> str:
    return f".reg .{'pred' if kind == 'pred' else f'b{width_of(kind)}'} {register};"


def load(register: str, kind: str, word: int) -> str:
    if kind == "pred":
        return f"ld.global.u32 %t0, [%global+{8 * word}]; setp.ne.u32 {register}, %t0, 0;"
    return f"ld.global.b{width_of(kind)} {register}, [%global+{8 * word}];"


def widen(kind: str) -> str:
    if kind == "pred":
        return "selp.b64 %wide, 1, 0, %d;"
    return "mov.b64 %wide, %d;" if width_of(kind) == 64 else f"cvt.u64.u{width_of(kind)} %wide, %d;"


@dataclass
class Form:
    # What a record calls it.
    name: str
    # It leaves its result in %d. It may use the registers of KERNEL, and the cells of memory at
    # %global and %shared.
    code: str
    result: str
    operands: list[str]
    # The first architecture to have it.
    since: int = 80
    bound: Bound | None = None
    # Tells from the operands' bits that the ISA leaves the result open.
    unspecified: Callable[[Values], bool] | None = None
    # A whole warp gets the same operands, and each lane's result is kept.
    by_warp: bool = False

    def kernel(self, name: str) -> str:
        lines = [declare("%d", self.result)]
        for word, (register, kind) in enumerate(zip(OPERANDS, self.operands, strict=False)):
            lines += declare(register, kind), load(register, kind, word)
        body = "\n    ".join([*lines, f"{self.code};", widen(self.result)])
        sizes = {"block": BLOCK, "cell_bytes": 16 * BLOCK, "thread_bytes": 8 * WORDS}
        return KERNEL.format(name=name, body=body, **sizes)

    def questions(self) -> dict[str, list[Values]]:
        """Each line of a record, and the operands of each result on it.

        A * stands for all the values that the last operand takes.
        """
        tried = TRIED[len(self.operands) + self.by_warp]
        *leading, last = (CORNERS[corners_of(kind)][1][:tried] for kind in self.operands)
        if self.by_warp:
            every = itertools.product(*leading, last)
            return {self.asked(values, ""): [values] * WARP for values in every}
        starts = itertools.product(*leading)
        return {self.asked(start, " *"): [(*start, end) for end in last] for start in starts}

    def asked(self, values: Values, rest: str) -> str:
        return f"{self.name} of{''.join(f' {value:x}' for value in values)}{rest}"

    def floats(self) -> tuple[Float | None, int]:
        """The format of the result, if it is a floating-point one, and how many it holds."""
        kind = corners_of(self.result)
        return FLOATS.get(kind.removesuffix("x2")), 2 if kind.endswith("x2") else 1


def spellings(pattern: str) -> list[str]:
    """Every choice from each (list,in,brackets)."""
    pieces = re.split(r"\((.*?)\)", pattern)
    choices = [piece.split(",") if odd % 2 else [piece] for odd, piece in enumerate(pieces)]
    return ["".join(chosen) for chosen in itertools.product(*choices)]


def forms(pattern: str, types: str, within: str = "@", **more: Any) -> list[Form]:
    """A form for each spelling of `pattern`, which gets %d, %a and so on if it has no operands.

    `types` has the result's and then the operands'. T is the last type in the opcode, D the one
    before it, and W one of twice T's width. The instruction takes the place of @ in `within`,
    where .B is a type of bits as wide as T.
    """
    made = []
    for text in spellings(pattern):
        *_, before, last = text.split()[0].split(".")
        wide = f"b{2 * int(last[1:])}" if "W" in types else ""
        result, *operands = ({"T": last, "D": before, "W": wide}.get(t, t) for t in types.split())
        whole = text if " " in text else f"{text} {', '.join(('%d', *OPERANDS[: len(operands)]))}"
        around = within.replace(".B", f".b{width_of(last)}") if ".B" in within else within
        made.append(Form(text, around.replace("@", whole), result, operands, **more))
    return made
