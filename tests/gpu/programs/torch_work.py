"""Runs in PyTorch's own environment: one case, which checks itself and prints its time.

Usage: torch_work.py large|small CASE
"""

import copy
import os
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


def encoder_layer():
    layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, dropout=0, batch_first=True)
    return on_both(layer, WIDTH / 128, *torch.randn(2, BATCH, TOKENS, WIDTH))


def train(step, expected, tolerance=1e-3):
    same(torch.stack([step() for _ in expected]), expected, tolerance)
    timed(step)


def training():
    train(*encoder_layer())


def convolution():
    assert torch.backends.cudnn.is_available()
    layers = torch.nn.Conv2d(8, 32, 3), torch.nn.BatchNorm2d(32), torch.nn.Conv2d(32, 4, 3)
    inputs, targets = torch.randn(BATCH, 8, 68, 68), torch.randn(BATCH, 4, 64, 64)
    train(*on_both(torch.nn.Sequential(*layers), 0.5, inputs, targets))


class Bottleneck(torch.nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        relu = torch.nn.ReLU()
        narrow, spatial = normed(inputs, width, 1), normed(width, width, 3, stride)
        self.branch = torch.nn.Sequential(narrow, relu, spatial, relu, normed(width, 4 * width, 1))
        # A small branch keeps rounding errors from growing through 50 untrained layers.
        torch.nn.init.constant_(self.branch[-1][1].weight, 0.1)
        fits = inputs == 4 * width
        self.skip = torch.nn.Identity() if fits else normed(inputs, 4 * width, 1, stride)

    def forward(self, x):
        return (self.branch(x) + self.skip(x)).relu()


def normed(inputs, outputs, size, stride=1):
    layer = torch.nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return torch.nn.Sequential(layer, torch.nn.BatchNorm2d(outputs))


def resnet50():
    """With random weights. The small one is narrower."""
    channels, side = (64, 224) if SIZES == "large" else (2, 64)
    widths = [channels << stage for stage in range(4)]
    layers = [normed(3, channels, 7, 2), torch.nn.ReLU(), torch.nn.MaxPool2d(3, 2, 1)]
    for width, blocks in zip(widths, (3, 4, 6, 3), strict=True):
        for block in range(blocks):
            layers.append(Bottleneck(channels, width, 2 if width > widths[0] and not block else 1))
            channels = 4 * width
    layers += torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(channels, 10)
    inputs, targets = torch.randn(BATCH, 3, side, side), torch.randn(BATCH, 10)
    train(*on_both(torch.nn.Sequential(*layers), 0.005, inputs, targets), 1e-2)


def transformer():
    layer = torch.nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, "gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, max(2, WIDTH // 80), enable_nested_tensor=False)
    train(*on_both(model, WIDTH / 512, *torch.randn(2, BATCH, TOKENS, WIDTH)))


def matches(function, *operands):
    """The function gives real results, and the first operand's gradient is compared too."""

    def both_ways(first, *rest):
        first = first.detach().requires_grad_()
        result = function(first, *rest)
        return result.detach(), torch.autograd.grad(result.square().sum(), first)[0]

    on_device = [operand.cuda() for operand in operands]
    for got, expected in zip(both_ways(*on_device), both_ways(*operands), strict=True):
        scale = expected.abs().max()
        same(got.cpu() / scale, expected / scale, 1e-3)
    timed(lambda: both_ways(*on_device))


def recurrent():
    on_cpu = torch.nn.LSTM(WIDTH, WIDTH, 2)
    models = {"cpu": on_cpu, "cuda": copy.deepcopy(on_cpu).cuda()}
    matches(lambda x: models[x.device.type](x)[0], torch.randn(TOKENS, BATCH, WIDTH))


def fft():
    signal = torch.randn(BATCH, TOKENS, WIDTH)
    matches(lambda x: torch.fft.irfft2(torch.fft.rfft2(x).square()), signal)


def linalg():
    def factor(x):
        square = x @ x.T + WIDTH * torch.eye(WIDTH, device=x.device)
        solved = torch.linalg.solve(square, torch.linalg.cholesky(square))
        return solved * torch.linalg.svdvals(x) + torch.linalg.eigvalsh(square) / WIDTH

    matches(factor, torch.randn(WIDTH, WIDTH))


def sparse():
    dense = torch.randn(WIDTH, WIDTH) * (torch.rand(WIDTH, WIDTH) < 0.05)

    def multiply(x, coo, csr):
        return torch.sparse.mm(coo, csr @ x) + torch.sparse.mm(coo, coo).to_dense() @ x

    matches(multiply, torch.randn(WIDTH, TOKENS), dense.to_sparse(), dense.to_sparse_csr())


def collectives():
    """One rank, since NVIDIA's NCCL allows no two on a GPU."""
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    sent, received = torch.randn(TOKENS, WIDTH).cuda(), torch.zeros(TOKENS, WIDTH).cuda()
    torch.distributed.all_gather_into_tensor(received, sent)
    same(received, sent, 0)
    timed(lambda: torch.distributed.all_reduce(sent))
    torch.distributed.destroy_process_group()


def graph():
    """A whole step of training, captured in global mode, as PyTorch does by default."""
    step, expected = encoder_layer()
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
