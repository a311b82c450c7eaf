import re

import pytest

from harness import BUILD, DEPS, ROOT, run

HOME = DEPS / "frameworks"
MODEL = "-m", HOME / "distilgpt2.gguf", "--no-warmup"
PROMPT = "-p", "The capital of France is", "--temp", 0, "-no-cnv", "-c", 256
OFFLOADED = "offloaded 7/7 layers to GPU"


def both(kerf_run, program, *arguments):
    """What the CUDA build says with all layers offloaded, and what the CPU build says."""
    arguments = *MODEL, *arguments
    ours = run(
        *kerf_run, HOME / "llama/bin" / program, "-ngl", 99, *arguments, timeout=1800, input=""
    )
    assert OFFLOADED in ours.stderr
    return ours, run(HOME / "llama-cpu/bin" / program, *arguments, timeout=900, input="")


def test_perplexity_is_the_cpu_builds(kerf_run):
    text = "-f", ROOT / "docs/architecture.md", "-c", 64, "-b", 64, "--chunks", 2
    results = both(kerf_run, "llama-perplexity", *text)
    ours, theirs = (float(re.search(r"PPL = ([\d.]+)", r.stderr + r.stdout)[1]) for r in results)
    print(f"perplexity {ours}, on the CPU {theirs}")
    assert ours == pytest.approx(theirs, rel=0.01)


def test_greedy_text_is_the_cpu_builds(kerf_run):
    ours, theirs = both(kerf_run, "llama-completion", *PROMPT, "-n", 8)
    assert ours.stdout == theirs.stdout
    assert len(ours.stdout.split()) > 10


@pytest.mark.on("server")
def test_a_token_waits_no_more_often_than_the_program_does(kerf_run):
    def count(tokens):
        counted = "env", f"LD_PRELOAD={BUILD / 'testbin/libcount_waits.so'}"
        program = HOME / "llama/bin/llama-completion", "-ngl", 99, *MODEL, *PROMPT, "-n", tokens
        said = run(*counted, *kerf_run, "--stats", *program, timeout=900, input="").stderr
        trips = re.search(r"(\d+) round trips", said)[1]
        return int(trips), max(map(int, re.findall(r"waited (\d+) times", said)))

    trips, waits = (many - few for few, many in zip(count(3), count(7), strict=True))
    print(f"a token takes {trips / 4} round trips for {waits / 4} waits")
    assert 0 < trips <= waits
