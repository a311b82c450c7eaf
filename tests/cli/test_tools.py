"""nvcc, CMake and Triton need no flags and no settings on a device of ours."""

import os
import re
import shutil
import sys

import pytest

from harness import KERF, REMOTE, ROOT, TOOLKIT, run

ON_SOFT = (KERF, "run", "--device", "soft")
NVCC = TOOLKIT / "bin/nvcc"
SOURCE = ROOT / "tests/cli/kernel_library.cu"
FLAGS = "NVCC_PREPEND_FLAGS"


def test_nvcc_builds_a_program_for_the_native_chip_that_runs(tmp_path):
    built = run(*ON_SOFT, NVCC, "-DMAIN", "-arch=native", SOURCE, "-o", tmp_path / "program")
    assert built.stderr == ""
    assert run(*ON_SOFT, tmp_path / "program").stdout == "code 80 on 8.0\n"


def toolkit_as_in_wheels(folder):
    """Its nvcc. It has no libcudart.so, and -nostdlib keeps the linker from the system's."""
    shutil.copytree(TOOLKIT / "bin", folder / "bin", copy_function=os.symlink)
    for name in "nvcc", "nvcc.profile":
        (folder / "bin" / name).unlink()
    shutil.copy(NVCC, folder / "bin")
    for name in "include", "nvvm":
        (folder / name).symlink_to(TOOLKIT / name)
    (folder / "lib").mkdir()
    for name in "libcudart.so.13", "libcudart_static.a", "libcudadevrt.a":
        (folder / "lib" / name).symlink_to(TOOLKIT / "lib64" / name)
    (folder / "bin/nvcc.profile").write_text(
        "TOP = $(_HERE_)/..\nCICC_PATH = $(TOP)/nvvm/bin\nPATH += $(_HERE_):\n"
        'NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\nINCLUDES += "-I$(TOP)/include"\n'
        'LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib/stubs" "-L$(TOP)/lib"\n'
    )
    return folder / "bin/nvcc"


def test_a_toolkit_from_wheels_links_the_shared_runtime(tmp_path):
    command = toolkit_as_in_wheels(tmp_path), "-Xlinker=-nostdlib", "-DMAIN", SOURCE
    run(*ON_SOFT, *command, cwd=tmp_path, env={"LIBRARY_PATH": ""})
    assert run(*ON_SOFT, tmp_path / "a.out").stdout == "code 75 on 8.0\n"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_cmake_project_runs_by_default_and_for_the_native_chip(tmp_path, generator):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.24)
        project(plain CUDA)
        add_compile_definitions(MAIN)
        add_link_options(LINKER:-nostdlib)
        add_executable(plain {SOURCE})
        add_executable(native {SOURCE})
        set_target_properties(native PROPERTIES CUDA_ARCHITECTURES native)
        """
    )
    # Makefiles keep the libraries' names in a file, and off the linker's command line.
    nvcc = NVCC if generator == "Ninja" else toolkit_as_in_wheels(tmp_path / "wheels")
    script = 'eval "$("$0" env --device soft)"; (cmake . && cmake --build .) >&2; ./plain; ./native'
    variables = {"CUDACXX": nvcc, "CMAKE_GENERATOR": generator}
    result = run("sh", "-c", script, KERF, cwd=tmp_path, env=variables, timeout=600)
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


def test_flags_that_a_shell_puts_in_front_of_ours_win_too():
    script = f'{FLAGS}="-G --cudart=static ${FLAGS}" "$@"'
    steps = run(*ON_SOFT, "sh", "-c", script, "sh", NVCC, "--dryrun", SOURCE).stderr
    assert re.findall(r"-lcudart\S*", steps) == ["-lcudart_static"]
    assert "-line-info" not in steps
    assert "nvcc warning" not in steps


def test_tritons_paths_follow_the_latest_device():
    def paths_after(device):
        names = "TRITON_LIBCUDA_PATH", "TRITON_PTXAS_BLACKWELL_PATH"
        script = 'eval "$("$0" env --device "$1")"; shift; printenv "$@"'
        return run(*ON_SOFT, "sh", "-c", script, KERF, device, *names, status=None).stdout.split()

    assert paths_after("unix:/server") == [str(REMOTE), str(REMOTE.with_name("triton-ptxas"))]
    assert paths_after("native") == []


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
