"""The device time that tenants get, and what each limit adds to a short kernel."""

from statistics import median

from suite.process import Process
from suite.rig import Rig, Word
from suite.rows import expect, row

# Arguments of gpubin/load: a kernel's microseconds, and the launches between two waits.
WORK: dict[str, tuple[Word, ...]] = {
    "50us": (50, 200),
    "1ms": (1000, 20),
    "20ms": (20_000, 2),
    "1ms-waiting": (1000, 1),
    "graphs": (1000, 20, "graph"),
}
MILLISECONDS = 3000
# None of these is reached.
COSTS: dict[str, tuple[Word, ...]] = {
    "hook": (),
    "memory": ("--memory", "4G"),
    "rate": ("--rate", "1e8"),
    "compute": ("--compute", "99"),
    "weight": ("--weight", "1"),
}


def loads(rig: Rig, work: tuple[Word, ...], *starts: list[Word], ms: int) -> list[Process]:
    """Runs one load for each start of a command, all over the same time."""
    started = [rig.start(*start, rig.build / "gpubin/load", ms, *work) for start in starts]
    for load in started:
        load.says("^ready")
    for load in started:
        load.release()
    return [load.finish() for load in started]


def shares(rig: Rig, work: str, *starts: list[Word]) -> list[float]:
    ended = loads(rig, WORK[work], *starts, ms=MILLISECONDS)
    return [float(load.says(r"([\d.]+)% of the time")[1]) for load in ended]


def held(share: float, limit: int) -> str:
    """The limit must hold. A busy machine gives less, so only starving counts as too little."""
    figure = f"{share:.1f}% under a limit of {limit}%"
    expect(limit / 5 < share < limit * 1.15 + 4, figure)
    return figure


@row("limit-{limit}/{work}", work=WORK, limit=(10, 30, 70))
def alone(rig: Rig, work: str, limit: int) -> str:
    return held(shares(rig, work, rig.limited("--compute", limit))[0], limit)


@row("limit-30/server-{client}", client=("afar", "beside-its-client"))
def of_a_key(rig: Rig, client: str) -> str:
    start = rig.client(rig.serve(), "alice", "--compute", 30)
    if client == "afar":
        # As on another machine, it shares no files with the server.
        rig.env["KERF_STATE_DIR"] = str(rig.folder)
    return held(shares(rig, "1ms", start)[0], 30)


@row("limit-30/three-processes")
def of_a_team(rig: Rig) -> str:
    return held(
        sum(shares(rig, "1ms", *[rig.limited("--tenant", "team", "--compute", 30)] * 3)), 30
    )


@row("limit-30/beside-{neighbour}", neighbour=("a-tenant", "a-bare-program"))
def beside(rig: Rig, neighbour: str) -> str:
    other = rig.limited() if neighbour == "a-tenant" else rig.under("bare")
    own, others = shares(rig, "1ms", rig.limited("--compute", 30), other)
    return f"{held(own, 30)}; the neighbour has {others:.1f}%"


@row("weights-1-and-3/{work}", work=("50us", "1ms", "20ms"))
def weights(rig: Rig, work: str) -> str:
    light, heavy = shares(rig, work, rig.limited("--weight", 1), rig.limited("--weight", 3))
    figure = f"{light:.1f}% and {heavy:.1f}%"
    expect(1.5 * light < heavy < 6 * light, figure)
    return figure


@row("weight-1/alone")
def a_weight_alone(rig: Rig) -> str:
    [bare], [own] = (
        shares(rig, "1ms", rig.under("bare")),
        shares(rig, "1ms", rig.limited("--weight", 1)),
    )
    return f"{own:.1f}%, and {bare:.1f}% bare"


@row("cost-at-5us/{limit}", 40, limit=(*COSTS, "server", "tls"))
def cost(rig: Rig, limit: str) -> str:
    """Bare runs lie between the others, so that a change of clock speed meets both."""
    starts = rig.under("bare"), rig.limited(*COSTS[limit]) if limit in COSTS else rig.under(limit)
    ended = [loads(rig, (5, 1000), start, ms=400)[0] for start in starts * 3]
    times = [float(load.says(r"([\d.]+) us a kernel")[1]) for load in ended]
    bare, own = median(times[::2]), median(times[1::2])
    return f"{own:.2f} us a kernel, and {bare:.2f} bare: {own / bare:.2f} times"
