"""nvcc, CMake and Triton need no flags and no settings on a device of ours."""

import re
import sys

import pytest

from harness import KERF, ROOT, TOOLKIT, run

ON_SOFT = (KERF, "run", "--device", "soft")
NVCC = TOOLKIT / "bin/nvcc"
SOURCE = ROOT / "tests/cli/kernel_library.cu"
FLAGS = "NVCC_PREPEND_FLAGS"


def test_nvcc_builds_a_program_for_the_native_chip_that_runs(tmp_path):
    built = run(*ON_SOFT, NVCC, "-DMAIN", "-arch=native", SOURCE, "-o", tmp_path / "program")
    assert built.stderr == ""
    assert run(*ON_SOFT, tmp_path / "program").stdout == "code 80 on 8.0\n"


def test_a_cmake_project_runs_by_default_and_for_the_native_chip(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.24)
        project(plain CUDA)
        add_compile_definitions(MAIN)
        add_executable(plain {SOURCE})
        add_executable(native {SOURCE})
        set_target_properties(native PROPERTIES CUDA_ARCHITECTURES native)
        """
    )
    script = 'eval "$("$0" env --device soft)"; (cmake -GNinja . && ninja) >&2; ./plain && ./native'
    result = run("sh", "-c", script, KERF, cwd=tmp_path, env={"CUDACXX": NVCC}, timeout=600)
    assert result.stdout == "code 75 on 8.0\ncode 80 on 8.0\n"


@pytest.mark.parametrize(
    ("flags", "variables", "runtime", "adds_line_info"),
    [
        ([], {}, "-lcudart", True),
        (["-cudart", "static"], {}, "-lcudart_static", True),
        ([], {FLAGS: "--cudart=static"}, "-lcudart_static", True),
        ([], {"NVCC_APPEND_FLAGS": "-O2 -G -cudart static"}, "-lcudart_static", False),
        (["-G"], {}, "-lcudart", False),
        (["-DNAME-G"], {}, "-lcudart", True),
    ],
)
def test_the_users_flags_win_without_a_warning(flags, variables, runtime, adds_line_info):
    steps = run(*ON_SOFT, NVCC, "--dryrun", *flags, SOURCE, env=variables).stderr
    assert re.findall(r"-lcudart\S*", steps) == [runtime]
    assert bool(re.search(r"^#\$ ptxas .*-line-info", steps, re.MULTILINE)) == adds_line_info
    assert "nvcc warning" not in steps


@pytest.mark.parametrize("own", [{}, {FLAGS: "--cudart=shared -O2"}])
def test_the_flags_are_added_once_and_native_takes_them_back(own):
    def flags_in(*devices):
        runs = [word for device in devices for word in (KERF, "run", "--device", device, "--")]
        return run(*runs, "printenv", FLAGS, env=own, status=None).stdout.strip()

    assert flags_in("soft") == flags_in("soft", "soft") != own.get(FLAGS, "")
    assert flags_in("soft").endswith(own.get(FLAGS, ""))
    assert flags_in("native") == flags_in("soft", "native") == own.get(FLAGS, "")


def test_triton_gets_its_own_ptxas_then_its_environments_then_that_on_the_path(tmp_path):
    triton = tmp_path / "an env/lib/python3/site-packages/triton"
    library = triton / "_C/libtriton.so"
    tools = [
        triton / "backends/nvidia/bin/ptxas-blackwell",
        tmp_path / "an env/bin/ptxas",
        tmp_path / "path/ptxas",
    ]
    for number, path in enumerate([*tools, library]):
        path.parent.mkdir(parents=True)
        path.write_text(f'#!/bin/sh\necho {number} "$1"\n')
        path.chmod(0o755)
    (tmp_path / "path/sed").symlink_to("/bin/sed")
    caller = (
        "import mmap, os, subprocess, sys; file = open(sys.argv[1], 'r+');"
        "loaded = mmap.mmap(file.fileno(), 0);"
        "sys.exit(subprocess.call([os.environ['TRITON_PTXAS_BLACKWELL_PATH'], 'a b']))"
    )
    command = *ON_SOFT, sys.executable, "-c", caller, library
    variables = {"PATH": tmp_path / "path"}
    for number, tool in enumerate(tools):
        assert run(*command, env=variables).stdout == f"{number} a b\n"
        tool.unlink()
    assert "cuda-nvcc-tools" in run(*command, env=variables, status=127).stderr

    own = {"TRITON_PTXAS_BLACKWELL_PATH": "/mine"}
    assert run(*ON_SOFT, "printenv", *own, env=own).stdout == "/mine\n"
