"""The values that instructions are tried on, as bits, and how to read such bits as numbers.

Records hold these lists. To try other values, add a list: changing one fails every old record.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Float:
    """A binary format with infinities and NaNs."""

    exponent: int
    fraction: int

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    def value(self, bits: int) -> float:
        sign = -1 if bits >> self.width - 1 & 1 else 1
        power, fraction = divmod(bits % (1 << self.width - 1), 1 << self.fraction)
        if power > 2 * self.bias:
            return math.nan if fraction else sign * math.inf
        whole = fraction + (bool(power) << self.fraction)
        return sign * math.ldexp(whole, max(power, 1) - self.bias - self.fraction)

    def ulp(self, value: float) -> float:
        power = max(math.frexp(value)[1] - 1, 1 - self.bias) if value else 1 - self.bias
        return math.ldexp(1, power - self.fraction)

    def bits(self, value: float) -> int:
        """Rounded towards zero, for a value in the normal range."""
        fraction, power = math.frexp(abs(value))
        whole = int(math.ldexp(fraction, self.fraction + 1))
        return (value < 0) << self.width - 1 | (power - 2 + self.bias << self.fraction) + whole

    def corners(self) -> list[int]:
        minus, normal, one = 1 << self.width - 1, 1 << self.fraction, self.bits(1)
        infinity = minus - normal
        half_ulp = self.bits(math.ldexp(1, -self.fraction - 1))
        numbers = [0.5, -0.5, 1.5, 2.5, -2.5, 0.1, math.pi, -10.3, 127.5, -128.5, 255.5, 300, 448]
        numbers += [-140.2, 32767.5, 65519, 65520, 2**31, -(2**31), 2**32, 2**63, -(2**63), 2**64]
        numbers += [2**-25, 2**-130, 1 + 2**-8, 1 + 2**-11, 1 + 2**-24, 1e-5, 1e39]
        return [
            *(minus, one + 1, self.bits(-3), normal - 1, infinity, infinity | normal >> 1),
            *(0, one, half_ulp, infinity - 1, minus | normal, minus | infinity),
            *(1, minus | 1, normal, minus | infinity - 1, minus | infinity | 1, minus | one),
            *(self.bits(n) for n in numbers if 1 - self.bias <= math.log2(abs(n)) < self.bias + 1),
        ]


FLOATS = {"f16": Float(5, 10), "bf16": Float(8, 7), "f32": Float(8, 23), "f64": Float(11, 52)}


def integers(width: int) -> list[int]:
    top, mixed = 1 << width - 1, 0x89ABCDEF_7E5481F3
    values = [0, -1, top, top - 1, 3, mixed, 1, -7, top + 1, 1 << width // 2, 0x800000, mixed >> 7]
    values += [2, 127, 128, 255, 256, -128, -129, 32767, 32768, 65535, 65536, -32769, 2049]
    values += [2**24 + 1, 2**31 - 1, 2**31, -(2**31) - 1, 2**32, 2**53 + 1, top + (top >> 24) + 1]
    return list(dict.fromkeys(value % (1 << width) for value in values))


def pairs(values: list[int], width: int) -> list[int]:
    """Each value in the low half, with the next in the high one."""
    return [low | high << width for low, high in zip(values, values[1:] + values[:1], strict=True)]


# By name: the bits of a register that holds one, and the values, the most telling first.
CORNERS: dict[str, tuple[int, list[int]]] = {
    "pred": (1, [0, 1]),
    "b8": (16, [*integers(8), 0x180, 0xFF7F]),
    **{f"b{width}": (width, integers(width)) for width in (16, 32, 64)},
    **{name: (kind.width, kind.corners()) for name, kind in FLOATS.items()},
    **{f"{name}x2": (32, pairs(FLOATS[name].corners(), 16)) for name in ("f16", "bf16")},
    "b8x2": (16, [low | (low + 128) << 8 for low in range(128)]),
    "shift": (32, [0, 1, 31, 32, 33, 2**32 - 1, 15, 16, 63, 64, 256, 7]),
    "field": (32, [0, 5, 31, 32, 64, 255, 1, 8, 28, 33, 63, 16]),
    "lane": (32, [0, 3, 31, 16, 1, 8]),
    "offset": (32, [0, 1, 2**32 - 1, 3, 2**32 - 3, 32]),
    "selector": (32, [0x3210, 0x8F47, 0xFFFF0123, 1, 0xBA9E, 0x7654]),
    "segment": (32, [0x1F, 0, 0x181F, 0x1800, 0x100F, 7]),
}
# How many of each list are tried, by the number of operands.
TRIED = {1: None, 2: 12, 3: 6, 4: 5}


def corners_of(kind: str) -> str:
    """The list for a type of PTX. Integers of one width share theirs."""
    if kind in CORNERS:
        return kind
    packed = {"tf32": "f32", "e4m3x2": "b8x2", "e5m2x2": "b8x2", "s16x2": "b32", "u16x2": "b32"}
    return packed.get(kind, f"b{kind[1:]}")
