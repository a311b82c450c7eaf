"""Makes skips visible. `scripts/skips` lists them at the end of a run, and CI judges them.

A test that this machine cannot run, whatever is installed on it, says so with `lacks` or `needs`.
Any other skip fails CI. A test that makes no sense in some set-up is not skipped but left out
of it, with `plain_only` or `only_if`.
"""

import os
from pathlib import Path

import pytest

LACKS = "this machine lacks"
ALL_SKIPPED = 77

only_if = pytest.mark.only_if
plain_only = only_if(not os.environ.get("TEST_SANITIZER"))


def lacks(what):
    pytest.skip(f"{LACKS} {what}")


def needs(condition, what):
    return pytest.mark.skipif(not condition, reason=f"{LACKS} {what}")


def record_skip(test, reason):
    if path := os.environ.get("TEST_SKIPS"):
        with Path(path).open("a") as record:
            record.write(f"{test}\t{' '.join(reason.split())}\n")


def pytest_configure(config):
    config.addinivalue_line("markers", "only_if(condition): otherwise the test does not apply")


def pytest_collection_modifyitems(config, items):
    apart = [item for item in items if not all(m.args[0] for m in item.iter_markers("only_if"))]
    config.hook.pytest_deselected(items=apart)
    items[:] = [item for item in items if item not in apart]


def pytest_sessionfinish(session, exitstatus):
    reports = session.config.pluginmanager.get_plugin("terminalreporter").stats
    for report in reports.get("skipped", []):
        record_skip(report.nodeid, report.longrepr[2].removeprefix("Skipped: "))
    if exitstatus == pytest.ExitCode.OK and "skipped" in reports and "passed" not in reports:
        session.exitstatus = ALL_SKIPPED
