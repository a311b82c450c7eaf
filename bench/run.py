"""Runs the benchmarks: each is a bench_*.py below bench/ that prints its own table.

Arguments narrow the run to the files whose path holds one of them.
"""

import subprocess
import sys
from pathlib import Path


def holds(name: str, word: str) -> bool:
    return all(part in name for part in word.split("/"))


def main(wanted: list[str]) -> int:
    here = Path(__file__).parent
    names = sorted(str(path.relative_to(here)) for path in here.rglob("bench_*.py"))
    chosen = [name for name in names if not wanted or any(holds(name, word) for word in wanted)]
    if not chosen:
        print(f"no such benchmark; there are: {', '.join(names)}", file=sys.stderr)
        return 2
    failed = 0
    for name in chosen:
        module = name.removesuffix(".py").replace("/", ".")
        failed |= subprocess.run([sys.executable, "-B", "-m", module], cwd=here).returncode != 0
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
