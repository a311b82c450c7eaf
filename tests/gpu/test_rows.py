"""The runner of rows: what it makes of a row that fails, hangs or cannot run."""

import re

import pytest

from conditions import only_if
from harness import BUILD, ROOT, has_gpu, run
from serving import has_ended
from suite import parts, table
from suite.host import Host
from suite.rows import Row

TEST_GPU = ROOT / "scripts/test-gpu"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    build = tmp_path_factory.mktemp("carried")
    (build / "bin").symlink_to(BUILD / "bin")
    (build / "spare").mkdir()
    with Host("soft", build, build, "") as made:
        yield made


def shell(script, seconds=60):
    return Row("part/row", seconds, lambda rig: rig.run("sh", "-c", script).stdout.strip(), {})


@pytest.mark.parametrize(
    ("row", "result", "note"),
    [
        (shell("echo 5 ms"), "passed", "5 ms"),
        (shell("echo it broke >&2; exit 3"), "FAILED", "exit status 3: it broke"),
        (shell("echo 'a.Error: x'; echo Try; false"), "FAILED", "exit status 1: a.Error: x"),
        (shell("kill -KILL $$"), "FAILED", "exit status -9: "),
        (shell("echo needs a unicorn; echo bye >&2; exit 77"), "skipped", "needs a unicorn"),
        (Row("", 60, lambda rig: rig.needs_gpu("why"), {}), "skipped", "needs a GPU: why"),
        (Row("", 60, lambda rig: rig.run("true").says("x"), {}), "FAILED", "it never said 'x': "),
        (Row("", 60, lambda rig: {}["key"], {}), "FAILED", "KeyError: 'key'"),
    ],
)
def test_a_row_has_a_result_and_its_reason(host, row, result, note):
    assert table.attempt(host, row)[:2] == (result, note)


def test_a_row_that_hangs_fails_and_its_processes_end(host):
    def hang(rig):
        program = rig.start("sh", "-c", "sleep 600 & echo child $!; wait")
        program.says(r"child \d+\n")
        program.deadline = 0
        program.finish()

    result, note, log = table.attempt(host, Row("", 60, hang, {}))
    assert (result, note) == ("FAILED", "timed out")
    assert has_ended(re.search(r"child (\d+)", log)[1])


def test_a_row_that_might_overrun_its_part_is_skipped_and_logged(host):
    rows = [Row("long", 101, lambda rig: 1 / 0, {}), shell("echo from the row")]
    assert table.run_part(host, "part", rows, 100) == {"long": "skipped", "part/row": "passed"}
    log = (host.logs / "part.log").read_text()
    assert re.search(r"== long +skipped .* ran out of time(.|\n)*\nfrom the row\n", log)


def test_every_part_is_listed_and_every_row_has_a_name_of_its_own():
    files = {path.stem for path in (ROOT / "tests/gpu/suite/parts").glob("[a-z]*.py")}
    assert files == set(parts.ORDER)
    rows = [row for name in parts.ORDER for row in parts.load(name)]
    assert len({row.name for row in rows}) == len(rows)
    assert max(row.seconds for row in rows) < table.PART_SECONDS < 8 * 60


@only_if(not has_gpu())
@pytest.mark.parametrize("flags", [[], ["--probe"]])
def test_the_gpu_tests_say_that_there_is_no_gpu(flags):
    assert "no usable GPU" in run(TEST_GPU, *flags, status=77).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--parts", "basics nonsense"], "there is no part 'nonsense'; use some of: basics"),
        (["--only", "nonsense"], "no row matches 'nonsense'"),
        (["--only", "("], "is no regular expression"),
    ],
)
def test_a_choice_of_no_rows_does_not_pass(flags, message):
    assert message in run(TEST_GPU, *flags, "soft", status=2).stderr
