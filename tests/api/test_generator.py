"""The generator of the remote calls, and what must stay in step with its table."""

import pytest

from harness import BUILD, REMOTE, ROOT, SOFT, TOOLKIT, run
from kerfapi import call_listing, call_model, table


def model_of(tmp_path, row):
    path = tmp_path / "driver.txt"
    path.write_text(row)
    return call_model.load(ROOT, TOOLKIT / "include", path)


def test_one_row_gives_a_new_call_its_layout(tmp_path):
    model = model_of(
        tmp_path,
        "2000 cuDeviceGetHostAtomicCapabilities 13000 cached\n"
        "    capabilities=list(count) operations=list(count)",
    )
    assert list(call_listing.listing(model))[-1] == (
        "| 2000 | cuDeviceGetHostAtomicCapabilities "
        "| u32 count, device dev, u32[count] operations | u32[count] capabilities |  |"
    )


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("cuCtxGetLimit 2000 queue", "cannot be queued"),
        ("cuCtxGetLimit 2000 ask value=opt", "no parameter value"),
        ("cuCtxGetLimit 2000 ask soon", "cannot read 'soon'"),
        ("cuMemPoolGetAttribute 2000 ask", "value needs a length"),
        ("cuMemcpy2D_v2 2000 ask", "needs a codec"),
        ("cuMemFree_v2 2000 ask", "dptr needs"),
    ],
)
def test_a_row_that_would_send_what_nobody_checks_is_refused(tmp_path, row, complaint):
    with pytest.raises(SystemExit, match=complaint):
        model_of(tmp_path, f"2000 {row}")


def defined(folder):
    """Entry points that are not the weak fallback."""
    symbols = run("nm", "-D", folder / "libcuda.so.1").stdout.splitlines()
    return {line.split()[-1] for line in symbols if " T cu" in line}


def test_every_annotated_call_is_defined():
    annotated = {e.symbol for e in table.load(ROOT / "api/driver.txt") if e.travel}
    assert annotated - defined(REMOTE) == set()


def test_a_server_offers_every_call_of_the_software_device():
    assert defined(SOFT) - defined(REMOTE) == set()


@pytest.mark.parametrize("folder", [SOFT, REMOTE], ids=["soft", "remote"])
def test_every_older_symbol_of_a_served_call_has_a_meaning(folder):
    entries, own = table.load(ROOT / "api/driver.txt"), defined(folder)
    served = {entry.name for entry in entries if entry.symbol in own}
    plain = [entry for entry in entries if entry.name in served and not entry.per_thread]
    assert [e.symbol for e in plain if e.symbol not in own and not e.meaning] == []


def test_the_protocol_page_has_the_current_layouts():
    layouts = (BUILD / "generated/remote/calls/layouts.md").read_text()
    page = (ROOT / "docs/protocol-calls.md").read_text()
    assert page.endswith(layouts), "end the page with build/generated/remote/calls/layouts.md"


@pytest.mark.parametrize("layer", ["lib/libcuda_hook.so", "lib/kerf/libkerf_check.so"])
def test_a_layer_takes_the_older_versions_of_what_it_wraps(layer):
    symbols = run("nm", "-D", "--defined-only", BUILD / layer).stdout.splitlines()
    own = {line.split()[-1].partition("@")[0] for line in symbols}
    entries = table.load(ROOT / "api/driver.txt")
    older = {entry.symbol for entry in entries if entry.newer_symbol in own}
    assert {entry.symbol for entry in entries if entry.plain_symbol in older} - own == set()
