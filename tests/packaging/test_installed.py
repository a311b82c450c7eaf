import re

import pytest

from harness import BUILD, ROOT, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    run("cmake", "--install", BUILD, "--prefix", "/opt/kerf", env={"DESTDIR": stage})
    return stage / "opt/kerf"


def test_the_installed_tree_works_where_it_lies(prefix):
    command = prefix / "bin/kerf", "run", "--device", "soft", "--memory", "128M"
    assert run(*command, BUILD / "testbin/filler").stdout == "took 128 of 128 MiB\n"


def test_nothing_points_back_at_the_build(prefix):
    for path in prefix.rglob("*"):
        if path.is_symlink():
            assert path.resolve().is_relative_to(prefix), path
        elif path.is_file() and path.read_bytes()[:4] == b"\x7fELF":
            for entry in re.findall(r"PATH\).*\[(.*)\]", run("readelf", "-d", path).stdout):
                assert all(part.startswith("$ORIGIN") for part in entry.split(":")), path


def test_no_replacement_for_nvidias_libraries_is_on_the_library_path(prefix):
    theirs = re.compile(r"lib(cu[A-Za-z]+|nccl|nvidia-ml)\.so")
    found = [path for path in prefix.rglob("*") if theirs.match(path.name)]
    assert found
    assert all(path.parent.parent == prefix / "lib/kerf" for path in found)


def test_cmake_finds_the_public_libraries(prefix, tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <kerf/client.h>\n#include <kerf/ranges.h>\n#include <kerf/verbs_cuda.h>\n"
        "int main(void) { return ibv_extend_check_version(3, 2, 0); }\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(kerf 0.1 REQUIRED)\n"
        "add_executable(user main.c)\n"
        "target_link_libraries(user kerf::client kerf::ranges kerf::verbs_cuda)\n"
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "b")
    run(tmp_path / "b/user")


def test_there_are_man_pages(prefix):
    manual = (prefix / "share/man/man1/kerf.1").read_text()
    assert "KERF RUN" in manual
    assert "--memory" in manual.replace("\\", "")
    installed = {path.name for path in prefix.glob("share/man/*/*")}
    assert installed == {path.stem for path in ROOT.glob("docs/man/*.scd")} | {"kerf.1"}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("do", "doctor"),
        ("run --me", "--memory"),
        ("run --device s", "soft"),
        ("run -- ls --me", ""),
    ],
)
def test_bash_completes(prefix, line, offered):
    script = f"""source {prefix}/share/bash-completion/completions/kerf
        COMP_WORDS=(kerf {line}); COMP_CWORD={len(line.split())}
        _kerf {prefix}/bin/kerf; echo "${{COMPREPLY[*]}}" """
    assert run("bash", "-c", script).stdout == offered + "\n"
