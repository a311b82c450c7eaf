"""Checks that each folder of src/ includes only from those above it in the architecture page."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = "docs/architecture.md"


def faults(root: Path) -> Iterator[str]:
    source = root / "src"
    order = re.findall(r"^\| `([a-z/]+/)` \|", (root / PAGE).read_text(), re.MULTILINE)
    tops = {path.name for path in source.iterdir()}

    def folder_of(path: str) -> str:
        return max((folder for folder in order if path.startswith(folder)), key=len, default="")

    for folder in order:
        if not (source / folder).is_dir():
            yield f"{PAGE} lists src/{folder}, which is not there"
    for path in sorted(source.rglob("*.[ch]")):
        name = str(path.relative_to(source))
        if not (own := folder_of(name)):
            yield f"src/{name}: its folder has no row in {PAGE}"
            continue
        includes = re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', path.read_text(), re.MULTILINE)
        for quote, included in includes:
            used = folder_of(included)
            if quote == '"' and (".." in included or included.partition("/")[0] not in tops):
                yield f"src/{name}: name {included} by its path from src/"
            elif used and order.index(used) > order.index(own):
                yield f"src/{name}: {own} may not use {included}, since {used} is below it"


if __name__ == "__main__":
    found = list(faults(Path(__file__).resolve().parents[1]))
    sys.exit("\n".join(found) or 0)
