"""The manual's links lead somewhere, and its kerf commands run."""

import re

import pytest

from conditions import lacks
from harness import BUILD, ROOT
from sandbox import sandbox

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# A line that needs more than this machine has, or a terminal. Other tests run their like.
ELSEWHERE = re.compile(r"llama|nvitop|nvidia-smi|rdma|kerf top$|kerf top +#")


def commands_of(page):
    """Each line of code that starts kerf, whether fenced or indented."""
    text = page.read_text().replace("\\\n", " ")
    pattern = (
        r"^(?:    )?((?:[A-Z_]+=\S+ +)*(?:kerf [a-z]+(?= |$)|eval \"\$\(kerf|\./program)\b.*)$"
    )
    code = "\n".join(re.findall(r"^```\w*\n.*?^```|^    [^\n]*", text, re.MULTILINE | re.DOTALL))
    return [line for line in re.findall(pattern, code, re.MULTILINE) if not ELSEWHERE.search(line)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*filter(commands_of, PAGES)], ids=lambda page: page.name)
def test_commands_run(page, tmp_path):
    """In their order, in one shell. A server stays, and so does a tenant that is changed later."""
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "alice.key").symlink_to("keys/alice.key")
    script = [f"set -ex; cd {tmp_path}; PATH={BUILD}/bin:$PATH; export KERF_DEVICE=soft"]
    changed = "".join(re.findall(r"kerf set (\w+)", "\n".join(commands_of(page)))[:1])
    for line in commands_of(page):
        line = re.sub(r"\s+#.*", "", line).replace("gpu-host", "localhost")
        stays = line.endswith("&") or line.startswith("kerf run") and f"--tenant {changed} " in line
        program = f"{BUILD}/testbin/filler stay" if stays else f"{BUILD}/examples/vector_add"
        line = re.sub(r"\./\w+|python \w+\.py", program, line)
        if "LD_PRELOAD=" in line:
            line = f'(eval "$(kerf env)"; {line})'
        if stays or line.startswith("kerf serve") and "--metrics" not in line:
            line = f"{line.rstrip('&')} >/dev/null 2>&1 & sleep 2; kill -0 $!"
        elif re.match("kerf (metrics|serve)", line) and "--once" not in line:
            line = f"{line} >/dev/null 2>&1 & sleep 1; kill $!; wait $! || true"
        script.append(line)
    with sandbox() as box:
        box.run("sh", "-c", "mkdir -p /run/etc/work /run/etc/top && mount -t tmpfs none /var/lib")
        overlay = "lowerdir=/etc,upperdir=/run/etc/top,workdir=/run/etc/work"
        if box.run("mount", "-t", "overlay", "-o", overlay, "none", "/etc", status=None).returncode:
            lacks("overlay mounts, which keep the commands from writing in /etc")
        box.run("bash", "-c", "\n".join(script))
