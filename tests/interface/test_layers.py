import layers
import pytest

PAGE = "| folder | job |\n|---|---|\n| `low/` | a |\n| `high/inner/` | b |\n| `high/` | c |\n"


def faults_of(root, name, text):
    for path, content in {"docs/architecture.md": PAGE, f"src/{name}": text}.items():
        (root / path).parent.mkdir(parents=True)
        (root / path).write_text(content)
    for folder in ("low", "high/inner"):
        (root / "src" / folder).mkdir(parents=True, exist_ok=True)
    return list(layers.faults(root))


def test_a_folder_may_use_itself_and_those_above(tmp_path):
    text = '#include <stdio.h>\n#include "low/a.h"\n#include "high/inner/b.h"\n#include "high/c.h"'
    assert faults_of(tmp_path, "high/c.c", text) == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("low/a.c", '#include "high/c.h"', "low/ may not use high/c.h"),
        ("low/deeper/a.h", "#include <high/generated.h>", "low/ may not use high/generated.h"),
        ("high/inner/b.c", '#include "high/c.h"', "high/inner/ may not use high/c.h"),
        ("low/a.c", '#include "../high/c.h"', "by its path from src/"),
        ("new/d.c", "", "has no row"),
    ],
)
def test_a_breach_is_named(tmp_path, name, text, message):
    (fault,) = faults_of(tmp_path, name, text)
    assert message in fault
