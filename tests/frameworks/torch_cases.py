"""Runs in PyTorch's own environment. Each argument names a case, which checks itself."""

import sys
from pathlib import Path

import torch


def same(on_device, on_cpu, tolerance=1e-4):
    torch.testing.assert_close(on_device.cpu(), on_cpu, rtol=tolerance, atol=tolerance)


def operations():
    assert torch.cuda.is_available()
    a, b = torch.randn(33, 65), torch.randn(65, 17)
    for function in (
        lambda a, b: a * 2 + a.sin().abs().sqrt(),
        lambda a, b: a @ b,
        lambda a, b: (a.double() @ b[:, 0].double()).dot(a[:, 0].double()),
        lambda a, b: torch.bmm(a.view(3, 11, 65), b.expand(3, 65, 17)),
        lambda a, b: torch.stack([a.sum(), a.max(), b.std()]),
        lambda a, b: a.softmax(1).cumsum(1),
        lambda a, b: torch.cat([a, b.T]).sort(1).values,
        lambda a, b: a[a > 1],
    ):
        same(function(a.cuda(), b.cuda()), function(a, b))
    for kind in (torch.float16, torch.bfloat16):
        same((a.cuda().to(kind) @ b.cuda().to(kind)).float(), a @ b, 0.2)


def losses(device, count):
    """Each step waits once, for its loss."""
    torch.manual_seed(1)
    layers = torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4)
    network = torch.nn.Sequential(*layers).to(device)
    inputs, labels = torch.randn(64, 16).to(device), torch.randint(4, (64,)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.03)
    seen = []
    for _ in range(count):
        loss = torch.nn.functional.cross_entropy(network(inputs), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        seen.append(loss.item())
    return torch.tensor(seen)


def training():
    expected = losses("cpu", 20)
    same(losses("cuda", 20), expected, 1e-3)
    assert expected[-1] < expected[0] / 2


def steps():
    losses("cuda", 5)


def more_steps():
    losses("cuda", 15)


def generation():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = Path(sys.prefix).parent / "distilgpt2"
    prompt = AutoTokenizer.from_pretrained(folder)("The capital of France is", return_tensors="pt")
    model = AutoModelForCausalLM.from_pretrained(folder)
    expected = model.generate(**prompt, max_new_tokens=8, do_sample=False)
    same(model.cuda().generate(**prompt.to("cuda"), max_new_tokens=8, do_sample=False), expected, 0)


def quota():
    """Needs --memory 256M."""
    assert torch.cuda.mem_get_info()[1] == 256 << 20
    held = torch.ones(128 << 20, dtype=torch.uint8, device="cuda")
    try:
        torch.empty(200 << 20, dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        assert held[-1000:].sum().item() == 1000
        del held
        torch.empty(200 << 20, dtype=torch.uint8, device="cuda")
    else:
        raise AssertionError("the quota was passed")


def triton():
    from triton_kernels import multiply, softmax

    a, b = torch.randn(64, 64), torch.randn(64, 64)
    out = torch.empty(64, 64, device="cuda")
    softmax[(64,)](a.cuda(), out, 64)
    same(out, a.softmax(1))
    multiply[(2, 2)](a.cuda().half(), b.cuda().half(), out, 64, 32)
    same(out, a.half().float() @ b.half().float(), 1e-3)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        torch.manual_seed(1)
        globals()[name]()
        print("ok", name, flush=True)
