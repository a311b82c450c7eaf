import re

from conditions import only_if
from harness import BUILD, ROOT, has_gpu, run

TEST_GPU = ROOT / "scripts/test-gpu"


@only_if(not has_gpu())
def test_the_gpu_tests_say_that_there_is_no_gpu():
    assert "no usable GPU" in run(TEST_GPU, status=77).stdout


def test_the_gpu_tests_run_from_a_tree_built_elsewhere_and_report_a_failure(tmp_path):
    for part in ("bin", "lib", "examples"):
        (tmp_path / "build").mkdir(exist_ok=True)
        (tmp_path / "build" / part).symlink_to(BUILD / part)
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    (tmp_path / "examples").mkdir()
    for name in ("vector_add.cu", "never_built.cu"):
        (tmp_path / "examples" / name).touch()

    table = run(
        tmp_path / "scripts/test-gpu", "soft", env={"TEST_BUILD_DIR": "build"}, status=1
    ).stdout
    assert re.search(r"vector_add +shared +hook +passed", table)
    assert re.search(r"limits +shared +quota +passed", table)
    assert re.search(r"never_built +shared +bare +FAILED", table)
    assert re.search(r"vector_add +static +bare +skipped", table)


def test_the_demo_shows_what_was_allowed_and_denied():
    shown = run(ROOT / "scripts/demo").stdout
    assert "allocate 64 MiB: allowed" in shown
    assert "[HOOK] cudaMalloc(104857600) DENIED" in shown
    assert re.search(r"cudaLaunchKernel\(grid=4,1,1 block=256,1,1\) DENIED", shown)
