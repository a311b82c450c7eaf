"""Runs in PyTorch's own environment: one case, which checks itself and prints its time.

Usage: torch_work.py large|small CASE
"""

import copy
import statistics
import sys
import time

import torch
from torch.nn import functional

SIZES, CASE = sys.argv[1:]
BATCH, TOKENS, WIDTH, STEPS = (8, 256, 512, 30) if SIZES == "large" else (2, 16, 64, 3)
HEADS = WIDTH // 64


def same(on_device, expected, tolerance):
    on_device, expected = on_device.cpu().float(), expected.cpu().float()
    torch.testing.assert_close(on_device, expected, rtol=tolerance, atol=tolerance)


def timed(step):
    times = []
    for _ in range(STEPS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        step()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(f"{1000 * statistics.median(times):.3f} ms a step")


def trainer(model, rate, inputs, targets):
    """A function that takes one step of training, and returns the loss before it."""
    optimiser = torch.optim.SGD(model.parameters(), lr=rate)

    def step():
        optimiser.zero_grad()
        loss = functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def on_both(model, rate, inputs, targets):
    """A trainer on the device, and the losses of its first four steps as the CPU has them."""
    step = trainer(copy.deepcopy(model).cuda(), rate, inputs.cuda(), targets.cuda())
    on_cpu = trainer(model, rate, inputs, targets)
    expected = torch.stack([on_cpu() for _ in range(4)])
    assert expected[-1] < 0.99 * expected[0], "steps that did nothing would pass"
    return step, expected


def transformer():
    layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, dropout=0, batch_first=True)
    return on_both(layer, WIDTH / 128, *torch.randn(2, BATCH, TOKENS, WIDTH))


def train(step, expected):
    same(torch.stack([step() for _ in expected]), expected, 1e-3)
    timed(step)


def training():
    train(*transformer())


def convolution():
    assert torch.backends.cudnn.is_available()
    layers = torch.nn.Conv2d(8, 32, 3), torch.nn.BatchNorm2d(32), torch.nn.Conv2d(32, 4, 3)
    inputs, targets = torch.randn(BATCH, 8, 68, 68), torch.randn(BATCH, 4, 64, 64)
    train(*on_both(torch.nn.Sequential(*layers), 0.5, inputs, targets))


def graph():
    """A whole step of training, captured in global mode, as PyTorch does by default."""
    step, expected = transformer()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        losses = [step(), step()]
    torch.cuda.current_stream().wait_stream(side)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        loss = step()
    for _ in range(2):
        captured.replay()
        losses.append(loss.clone())
    same(torch.stack(losses), expected, 1e-3)
    timed(captured.replay)


def attention():
    """In half precision, forward and back, with whichever kernel PyTorch prefers."""

    def attend(inputs):
        inputs = inputs.detach().requires_grad_()
        result = functional.scaled_dot_product_attention(*inputs, is_causal=True)
        return result.detach(), torch.autograd.grad(result.sum(), inputs)[0]

    inputs = torch.randn(3, BATCH, HEADS, 4 * TOKENS, 64).half()
    on_device = inputs.cuda()
    for got, expected in zip(attend(on_device), attend(inputs.float()), strict=True):
        same(got, expected, 2e-2)
    timed(lambda: attend(on_device))


def quota():
    """Needs --memory 4G."""
    assert torch.cuda.mem_get_info()[1] == 4 << 30
    held = torch.empty(3 << 30, dtype=torch.uint8, device="cuda")
    try:
        torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        assert held[-1000:].fill_(1).sum().item() == 1000
        del held
        torch.empty(2 << 30, dtype=torch.uint8, device="cuda")
    else:
        raise AssertionError("the quota was passed")


torch.manual_seed(1)
torch.backends.cudnn.allow_tf32 = False
globals()[CASE]()
