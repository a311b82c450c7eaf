from harness import BUILD, KERF, SOFT, run


def in_shell(flags, then, **options):
    return run("sh", "-c", f'eval "$("$0" env "$@")" && {then}', KERF, *flags, **options)


def test_a_shell_gets_the_device_and_no_hook():
    result = in_shell(["--device", "soft"], f'{BUILD}/examples/vector_add && echo "[$LD_PRELOAD]"')
    assert result.stdout.endswith("[]\n")
    assert result.stderr == ""


def test_a_shell_gets_the_limits():
    result = in_shell(["--device", "soft", "--memory", "128M"], f"{BUILD}/examples/limits")
    assert "100 MiB: denied" in result.stdout
    assert result.stderr.count("[HOOK]") == 1


def test_native_undoes_an_earlier_choice_and_keeps_other_entries():
    then = 'eval "$("$0" env --device native)" && echo "$KERF_DEVICE ${LD_AUDIT-unset}"'
    assert in_shell(["--device", "soft"], then).stdout == "native unset\n"
    lines = run(KERF, "env", "--device=native", "--rate=5", env={"LD_PRELOAD": "libm.so.6"}).stdout
    assert "/libcuda_hook.so:libm.so.6'\n" in lines


def test_a_value_stays_text_in_the_shell():
    address = "unix:/a'b $(echo c) `echo d`\n\\"
    assert in_shell(["--device", address], 'printf %s "$KERF_DEVICE"').stdout == address


def test_the_driver_can_be_found_on_the_library_path_which_keeps_its_entries():
    def path_in(*devices):
        runs = [word for device in devices for word in (KERF, "run", "--device", device, "--")]
        said = run(*runs, "printenv", "LD_LIBRARY_PATH", env={"LD_LIBRARY_PATH": "/a::/b"})
        return said.stdout.strip()

    assert (SOFT / "libcuda.so").exists()
    assert path_in("soft") == path_in("soft", "soft") == f"/a::/b:{SOFT}"
    assert path_in("soft", "native") == "/a::/b"
