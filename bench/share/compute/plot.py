"""Draws the measured shares as an SVG: one row to a workload, one mark to a limit."""

from collections.abc import Mapping, Sequence
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW, BOTTOM = 820, 310, 24, 84, 22, 48
AXIS_END = 80
TOLERANCE = 2
INK, FAINT, BAND, MARK = "#1f2328", "#d8dee4", "#dbeafe", "#1d4ed8"


def x_of(percent: float) -> float:
    return round(LEFT + (WIDTH - LEFT - RIGHT) * min(percent, AXIS_END) / AXIS_END, 1)


def text(x: float, y: float, words: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {extra}>{escape(words)}</text>'


def draw(title: str, limits: Sequence[int], rows: Mapping[str, Sequence[float]]) -> str:
    end = TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {end + BOTTOM}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{end + BOTTOM}" fill="white"/>',
        text(16, 26, title, "start", 'font-size="16" font-weight="bold"'),
        text(16, 46, f"Each band is a limit, ± {TOLERANCE} points.", "start"),
    ]
    for limit in limits:
        left, right = x_of(limit - TOLERANCE), x_of(limit + TOLERANCE)
        parts += [
            f'<rect x="{left}" y="{TOP}" width="{right - left:.1f}" height="{end - TOP}" '
            f'fill="{BAND}"/>',
            text(x_of(limit), TOP - 8, f"--compute {limit}"),
        ]
    for number, (name, shares) in enumerate(rows.items()):
        y = TOP + ROW * number + ROW / 2
        parts += [
            f'<path d="M{LEFT} {y}H{WIDTH - RIGHT}" stroke="{FAINT}"/>',
            text(LEFT - 10, y + 4, name, "end"),
            *(f'<circle cx="{x_of(share)}" cy="{y}" r="4" fill="{MARK}"/>' for share in shares),
        ]
    parts.append(f'<path d="M{LEFT} {end}H{WIDTH - RIGHT}" stroke="{INK}"/>')
    parts += [text(x_of(tick), end + 17, str(tick)) for tick in range(0, AXIS_END + 1, 10)]
    parts += [text(x_of(AXIS_END / 2), end + 37, "device time received, %"), "</svg>\n"]
    return "\n".join(parts)
