import re

import pytest

from conditions import lacks
from harness import BUILD, KERF, ROOT, TOOLKIT, run
from serving import Server

CALLS = BUILD / "testbin/dnn_calls"


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


@pytest.mark.parametrize("command", ["run", "check"])
def test_results_are_right_on_the_software_device(command):
    ran = run(KERF, command, "--device", "soft", CALLS)
    assert ran.stdout == "passed\n"
    assert "the software device has no engine for a tensor that is" in ran.stderr


def test_results_are_right_through_a_server(server):
    assert run(KERF, "run", "--device", server.unix, CALLS).stdout == "passed\n"


def test_misuse_gives_a_status_and_touches_nothing(server):
    assert (
        "not all in device memory" in run(KERF, "run", "--device", "soft", CALLS, "misuse").stderr
    )
    assert run(KERF, "run", "--device", server.unix, CALLS, "misuse").stdout == "passed\n"


def test_a_plan_belongs_to_one_server(server):
    with Server() as second:
        ran = run(KERF, "run", "--device", f"{server.unix},{second.unix}", CALLS, "apart")
    assert ran.stdout == "passed\n"
    assert "on two servers" in ran.stderr


def test_a_new_layer_costs_three_round_trips_and_a_step_only_its_wait(server):
    def trips(shapes, steps):
        said = run(KERF, "run", "--device", server.unix, "--stats", CALLS, shapes, steps).stderr
        return int(re.search(r"(\d+) round trips", said)[1])

    # Each shape is that of a convolution and of a batch norm.
    assert trips(4, 1) - trips(1, 1) <= 3 * 2 * 3
    assert trips(2, 11) - trips(2, 1) == 10


def test_our_numbers_are_nvidias(tmp_path):
    if not (TOOLKIT / "include/cudnn.h").exists():
        lacks("NVIDIA's cudnn.h")
    ours = "".join(path.read_text() for path in (ROOT / "src/libs/dnn").glob("*abi.h"))
    names = re.findall(r"\b(DNN_\w+) = ", ours)
    names += [f"DNN_STATUS_{name}" for name in re.findall(r"X\((\w+), \d", ours)]
    assert len(names) > 200
    checks = "".join(f'_Static_assert((int){name} == (int)CU{name}, "");\n' for name in names)
    checks += (
        "_Static_assert(sizeof(struct dnn_performance) == sizeof(cudnnConvolutionFwdAlgoPerf_t), "
    )
    source = tmp_path / "numbers.c"
    source.write_text(f'#include <cudnn.h>\n#include "libs/dnn/backend_abi.h"\n{checks}"");\n')
    run("cc", "-fsyntax-only", f"-I{TOOLKIT}/include", f"-I{ROOT}/src", source)
