"""The share of device time that tenants get under --compute and --weight, over 5 s.

It writes build/compute-shares.svg, of which docs/compute-shares.svg is a copy. Arguments narrow the
run to the rows whose title holds one of them.
"""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from report import BUILD, table
from share.compute.plot import draw
from share.compute.shares import SLICED, SOFT, Tenant, mean, run

LIMITS = (10, 30, 70)
SHORT = {"kernel_us": 50, "batch": 200}
MEDIUM = {"kernel_us": 1000, "batch": 20}
LONG = {"kernel_us": 50_000, "batch": 2}
LENGTHS = {"50 µs": SHORT, "1 ms": MEDIUM, "50 ms": LONG}
IN_STEP = {"batch": 1}


@dataclass
class Row:
    title: str
    work: dict[str, int]
    processes: int = 1
    neighbour: Tenant | None = None

    def case(self, limit: int) -> list[Tenant]:
        limited = Tenant({"COMPUTE": limit}, self.work, self.processes)
        return [limited, self.neighbour] if self.neighbour else [limited]


ROWS = [
    *(Row(f"{name} kernels, alone", work) for name, work in LENGTHS.items()),
    *(Row(f"{name}, 4 processes", work, 4) for name, work in LENGTHS.items()),
    *(Row(f"{name}, 4 streams", w | {"streams": 4, "batch": 40}) for name, w in LENGTHS.items()),
    Row("1 ms, waiting for each", MEDIUM | IN_STEP),
    Row("1 ms, never waiting", MEDIUM | {"batch": 10**6}),
    Row("5 ms graphs", {"kernel_us": 5000, "batch": 4, "graph": 1}),
    Row("1 ms, cooperative, on a second device", MEDIUM | {"cooperative": 1, "device": 1}),
    *(
        Row(f"{name}, beside unlimited 1 ms kernels", work, neighbour=Tenant({}, MEDIUM))
        for name, work in LENGTHS.items()
    ),
    Row("50 µs, beside unlimited 50 ms kernels", SHORT, neighbour=Tenant({}, LONG)),
    Row("50 ms, beside unlimited 50 ms kernels", LONG, neighbour=Tenant({}, LONG)),
    Row("1 ms, 4 processes, beside --weight 1", MEDIUM, 4, Tenant({"WEIGHT": 1}, MEDIUM)),
]
OUTSIDERS = [
    Row(f"{name}, beside a program outside kerf", LENGTHS[name], neighbour=Tenant(None, MEDIUM))
    for name in ("1 ms", "50 ms")
]
SOFT_ROWS = [
    Row("software device, 1 ms", MEDIUM | {"batch": 5}),
    Row("software device, 50 ms", LONG | IN_STEP),
    Row("software device, 5 ms, beside unlimited", {"kernel_us": 5000}, 1, Tenant({}, MEDIUM)),
]
WEIGHT_ROWS = [
    *(Row(f"weights, {name}", work) for name, work in LENGTHS.items()),
    Row("weights, 1 ms, waiting for each", MEDIUM | IN_STEP),
    Row("weights, 1 ms, 4 processes each", MEDIUM, 4),
]
RANK_ROWS: dict[str, tuple[int, int, dict[str, int]]] = {
    "2 ranks, 1 ms steps": (2, 1, {}),
    "4 ranks, 1 ms steps": (4, 1, {}),
    "2 ranks in two tenants": (2, 2, {}),
    "4 ranks in four tenants": (4, 4, {}),
    "2 ranks, one starting 300 ms late": (2, 2, {"late_ms": 300}),
    "2 ranks, 0.2 ms steps": (2, 1, {"kernel_us": 200}),
    "2 ranks, 100 kernels of 20 µs a step": (
        2,
        1,
        {"kernel_us": 20, "batch": 500, "meet_every": 100},
    ),
}
CALL_ROWS = [
    Row("calls, 5 µs kernels", {}),
    Row("calls, 5 µs kernels, 5 µs apart", {"gap_us": 5}),
    Row("calls, 5 µs kernels, 4 streams", {"streams": 4}),
]


def is_wanted(title: str) -> bool:
    return len(sys.argv) == 1 or any(word in title for word in sys.argv[1:])


def chosen(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if is_wanted(row.title)]


def update_plot(measured: dict[str, list[float]]) -> None:
    """Rows that this run has left out keep their last figures."""
    kept = BUILD / "compute-shares.json"
    known = (json.loads(kept.read_text()) if kept.exists() else {}) | measured
    kept.write_text(json.dumps(known))
    shares = {row.title: known[row.title] for row in ROWS if row.title in known}
    title = "Device time over 5 s on a simulated time-sliced device"
    kept.with_suffix(".svg").write_text(draw(title, LIMITS, shares), encoding="utf-8")


def measure_limits() -> None:
    results = {
        row.title: run([row.case(limit) for limit in LIMITS], SLICED)
        for row in chosen([*ROWS, *OUTSIDERS])
    }
    # These use real processor time, so one at a time.
    for row in chosen(SOFT_ROWS):
        results[row.title] = [run([row.case(limit)], SOFT)[0] for limit in LIMITS]
    table(
        "Device time under --compute, % (in brackets the neighbour's)",
        ["workload", *(f"limit {limit}" for limit in LIMITS)],
        [
            [
                title,
                *(
                    f"{mean(own):.1f}" + "".join(f" ({mean(other):.1f})" for other in others)
                    for own, *others in cases
                ),
            ]
            for title, cases in results.items()
        ],
    )
    update_plot({title: [mean(case[0]) for case in cases] for title, cases in results.items()})


def measure_weights() -> None:
    rows = []
    for row in chosen(WEIGHT_ROWS):
        light, heavy = (Tenant({"WEIGHT": weight}, row.work, row.processes) for weight in (1, 3))
        together, alone = run([[light, heavy], [light]])
        rows.append([row.title, *(f"{mean(series):.1f}" for series in [*together, *alone])])
    table("Device time under --weight, %", ["workload", "1", "3", "1, alone"], rows)


def job(limit: int, ranks: int, tenants: int, work: dict[str, int]) -> list[Tenant]:
    """Each rank has a device of its own, and only the last is late."""
    return [
        Tenant(
            {"COMPUTE": limit, "TENANT": f"job{rank % tenants}"},
            work
            | {"ranks": ranks, "rank": rank, "device": rank}
            | ({} if rank == ranks - 1 else {"late_ms": 0}),
        )
        for rank in range(ranks)
    ]


def measure_ranks() -> None:
    rows = []
    for title, (ranks, tenants, work) in RANK_ROWS.items():
        if is_wanted(title):
            cases = [run([job(limit, ranks, tenants, work)])[0] for limit in LIMITS]
            rows.append([title, *(f"{mean([mean(rank) for rank in case]):.1f}" for case in cases)])
    header = ["workload", *(f"limit {limit}" for limit in LIMITS)]
    table("Real work of ranks that spin in a collective, % of device time", header, rows)


def measure_calls() -> None:
    rows = []
    for row in chosen(CALL_ROWS):
        counted = Row(row.title, {"kernel_us": 5, "batch": 1000, "calls": 1} | row.work)
        cases = [run([counted.case(limit)])[0] for limit in LIMITS]
        rows.append([row.title, *(f"{mean(case[0]) / 100:.3f}" for case in cases)])
    header = ["workload", *(f"limit {limit}" for limit in LIMITS)]
    table("Driver calls that a compute limit adds to a launch (target: 0.1)", header, rows)


def measure_cost() -> None:
    rows = []
    for row in chosen(
        [
            Row("cost, 1 ms kernels, 4 ms on and 2 ms off", {"batch": 4, "pause_us": 2000}),
            Row("cost, 1 ms kernels, waiting for each, 0.2 ms off", {"pause_us": 200}),
        ]
    ):
        cases = [[Tenant(None, row.work)], [Tenant({"COMPUTE": 95}, row.work)]]
        bare, limited = (mean(case[0]) for case in run(cases))
        rows.append([row.title, f"{bare:.2f}", f"{limited:.2f}", f"{limited / bare:.4f}"])
    header = ["workload", "no hook", "--compute 95", "ratio"]
    table("Device time under a limit that is not reached, %", header, rows)


if __name__ == "__main__":
    measure_limits()
    measure_weights()
    measure_ranks()
    measure_calls()
    measure_cost()
