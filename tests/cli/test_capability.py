"""The software device takes the compute capability that a process's code needs."""

import shutil
import subprocess

import pytest

from harness import BUILD, KERF, environment, run
from serving import Server

LOADER = BUILD / "testbin/cli_loader"
SETTING = "KERF_SOFT_CAPABILITY"


def library(name):
    return BUILD / f"testlib/kernels/lib{name}.so"


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture(params=["soft", "server"])
def load(request, server):
    device = ["soft"] if request.param == "soft" else [server.tcp, "--key", server.key]
    return lambda *steps, **options: run(
        KERF, "run", "--device", *device, LOADER, *steps, **options
    )


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ptx75", "code 75 on 8.0"),
        ("ptx120", "code 120 on 12.0"),
        ("ptx121", "code 121 on 12.1"),
        ("kept90", "code 90 on 9.0"),
        ("linked90", "code 90 on 9.0"),
        ("optional90a", "code 75 on 8.0"),
    ],
)
def test_a_library_gets_the_oldest_capability_that_runs_it(load, name, said):
    result = load("run", library(name))
    assert (result.stdout, result.stderr) == (said + "\n", "")


def test_all_that_is_loaded_counts_and_nvml_agrees(load):
    steps = "open", library("ptx120"), "nvml", "libnvidia-ml.so.1", "run", library("ptx75")
    assert load(*steps).stdout == "nvml 12.0\ncode 75 on 12.0\n"


def test_code_that_can_never_run_here_does_not_count(load):
    steps = "open", library("static120"), "open", library("machine90"), "run", library("ptx75")
    assert load(*steps).stdout == "code 75 on 8.0\n"


def test_a_setting_wins(load):
    assert load("run", library("ptx75"), env={SETTING: "8.9"}).stdout == "code 75 on 8.9\n"
    result = load("run", library("ptx121"), env={SETTING: "12.0"})
    assert result.stdout == "cudaErrorNoKernelImageForDevice\n"
    assert "remove the setting" in result.stderr
    assert f"{SETTING} is '8.1'" in load("run", library("ptx75"), env={SETTING: "8.1"}).stderr


def test_code_that_comes_late_runs_on_a_twin_chip_and_else_gets_the_remedy(load):
    result = load("run", library("ptx120"), "run", library("ptx121"))
    assert result.stdout == "code 120 on 12.0\ncode 121 on 12.0\n"
    result = load("run", library("ptx75"), "run", library("ptx120"))
    assert result.stdout == "code 75 on 8.0\ncudaErrorNoKernelImageForDevice\n"
    assert f"import it first), or set {SETTING}=12.0" in result.stderr


def test_a_servers_own_setting_wins_over_its_clients():
    with Server(env={SETTING: "9.0"}) as server:
        command = KERF, "run", "--device", server.unix, LOADER, "run", library("ptx75")
        assert run(*command, env={SETTING: "12.0"}).stdout == "code 75 on 9.0\n"


def test_processes_on_one_device_each_have_their_own(tmp_path):
    shared = {"KERF_SOFT_STATE": tmp_path}
    start = KERF, "run", "--device", "soft", LOADER, "run"
    # The first stays in its second step, opening a pipe, while the other runs.
    run("mkfifo", tmp_path / "pipe")
    command = *start, library("ptx120"), "open", tmp_path / "pipe"
    with subprocess.Popen(command, env=environment(shared), stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline() == b"code 120 on 12.0\n"
            assert run(*start, library("ptx75"), env=shared).stdout == "code 75 on 8.0\n"
            assert first.poll() is None
        finally:
            first.kill()


@pytest.mark.parametrize(
    ("name", "place", "advice"),
    [
        ("machine90", "site-packages/torch/lib/libtorch_cuda.so", "conda-forge's CUDA build"),
        ("machine90", "dist-packages/fast/_c.so", "a build of fast that holds PTX"),
        ("machine90", "libmine.so", "nvcc -gencode"),
        ("static120", "site-packages/fast.libs/_c.so", "or install a build of fast"),
        ("static120", "libcurand.so.10", "avoid what calls it"),
        ("static120", "libmine.so", "nvcc -cudart shared"),
    ],
)
def test_advice_suits_whose_file_it_is(load, tmp_path, name, place, advice):
    path = tmp_path / place
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(library(name), path)
    said = load("run", path, "run", path).stderr
    assert said.count(advice) == 1
    assert path.name in said
    assert ("nvcc" in said) == ("nvcc" in advice)
