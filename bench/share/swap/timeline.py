"""Draws when each job ran as an SVG: one row to a job, one bar to a turn."""

import math
from collections.abc import Iterator, Mapping, Sequence

from share.compute.plot import FAINT, INK, MARK, text

WIDTH, LEFT, RIGHT, TOP, ROW, BOTTOM = 820, 70, 24, 60, 30, 48
# A job whose steps are further apart than this has waited.
GAP_SECONDS = 0.3


def stretches(times: Sequence[float]) -> Iterator[tuple[float, float]]:
    start = times[0]
    for earlier, later in zip(times, [*times[1:], math.inf], strict=True):
        if later - earlier > GAP_SECONDS:
            yield start, earlier
            start = later


def draw(title: str, jobs: Mapping[str, Sequence[float]]) -> str:
    end = TOP + ROW * len(jobs)
    last = 5 * math.ceil(max(times[-1] for times in jobs.values()) / 5)

    def x_of(seconds: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * seconds / last, 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {end + BOTTOM}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f'<rect width="{WIDTH}" height="{end + BOTTOM}" fill="white"/>',
        text(16, 26, title, "start", 'font-size="16" font-weight="bold"'),
        text(16, 46, "A bar is a turn. Between the bars, memory moves.", "start"),
    ]
    for number, (name, times) in enumerate(jobs.items()):
        y = TOP + ROW * number + ROW / 2
        parts += [f'<path d="M{LEFT} {y}H{WIDTH - RIGHT}" stroke="{FAINT}"/>']
        parts += [text(LEFT - 10, y + 4, name, "end")]
        parts += [
            f'<path d="M{x_of(start)} {y}H{x_of(stop)}" stroke="{MARK}" stroke-width="16"/>'
            for start, stop in stretches(times)
        ]
    parts.append(f'<path d="M{LEFT} {end}H{WIDTH - RIGHT}" stroke="{INK}"/>')
    parts += [text(x_of(tick), end + 17, str(tick)) for tick in range(0, last + 1, 5)]
    parts += [text(x_of(last / 2), end + 37, "seconds"), "</svg>\n"]
    return "\n".join(parts)
