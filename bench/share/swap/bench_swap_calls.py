"""What --swap adds to calls while nothing moves, over a driver that does nothing."""

import tempfile

from report import BUILD, table
from share.hook.bench_hook import CALLS, HOOK, QUOTA, ROUNDS, figure, row

CASES = [
    ("launch, ns", ["launch", "1"], "5"),
    ("allocate and free, 10 live, ns", ["newest", "10"], "200"),
    ("allocate and free, 100,000 live, ns", ["newest", "100000"], "200"),
    ("the same, freeing the oldest, ns", ["oldest", "100000"], "200"),
    ("a copy within the device, ns", ["copy", "1"], ""),
]


def measure(title: str, arguments: list[str], target: str) -> list[str]:
    command = [CALLS, *arguments]
    with tempfile.TemporaryDirectory() as state:
        places = {"LD_LIBRARY_PATH": str(BUILD / "testlib/roomy"), "KERF_STATE_DIR": state}
        hooked = places | {"LD_PRELOAD": HOOK} | QUOTA
        swapping = hooked | {"KERF_SWAP": "on"}
        rounds = [(figure(command, hooked), figure(command, swapping)) for _ in range(ROUNDS)]
    return row(title, target, rounds)


if __name__ == "__main__":
    table(
        "--swap beside a quota alone, over a driver that does nothing",
        ["", "quota", "with --swap", "ratio", "added", "target"],
        [measure(*case) for case in CASES],
    )
