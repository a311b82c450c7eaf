"""Runs parts row by row, prints the table, and writes one log for each part."""

import time
import traceback
from collections import Counter

from suite.host import Host
from suite.rig import Rig
from suite.rows import Failed, Row, Skipped

# A row starts only if it will have ended by then, so that a part fits into 8 minutes.
PART_SECONDS = 460


def attempt(host: Host, row: Row) -> tuple[str, str, str]:
    """The row's result, its figures or the reason for that result, and its log."""
    with Rig(host, row.seconds) as rig:
        try:
            result, note = "passed", row.run(rig)
        except Skipped as reason:
            result, note = "skipped", str(reason)
        except Failed as fault:
            result, note = "FAILED", str(fault)
        except Exception as error:
            # Output that a row cannot read must not cost the other rows their turn.
            result, note = "FAILED", f"{type(error).__name__}: {error}"
            rig.log.append(traceback.format_exc())
    first, _, rest = note.partition("\n")
    return result, first, "".join(rig.log) + (rest and f"{rest}\n")


def run_part(host: Host, name: str, rows: list[Row], most: float = PART_SECONDS) -> dict[str, str]:
    """The result of each row."""
    results = {}
    path, began = host.logs / f"{name}.log", time.monotonic()
    # Each row is written as it ends, in case the whole run is killed.
    with path.open("w", buffering=1, encoding="utf-8") as log:
        for row in rows:
            start = time.monotonic()
            if start - began + row.seconds > most:
                result, note, text = "skipped", "the part ran out of time; pick it with ONLY", ""
            else:
                result, note, text = attempt(host, row)
            results[row.name] = result
            line = f"{row.name:<52} {result:<7} {time.monotonic() - start:5.1f} s  {note}".rstrip()
            log.write(f"== {line}\n{text}\n")
            print(line[:220], flush=True)
    print(
        f"{name}: {summary(results)} in {time.monotonic() - began:.0f} s; see {path}\n", flush=True
    )
    return results


def summary(results: dict[str, str]) -> str:
    counts = Counter(results.values())
    return f"{counts['passed']} passed, {counts['FAILED']} failed, {counts['skipped']} skipped"


def run_parts(host: Host, parts: dict[str, list[Row]]) -> bool:
    """Whether no row failed."""
    results: dict[str, str] = {}
    for name, rows in parts.items():
        results |= run_part(host, name, rows)
    failed = [f"FAILED: {name}\n" for name, result in results.items() if result == "FAILED"]
    print("".join(failed) + summary(results))
    return not failed
