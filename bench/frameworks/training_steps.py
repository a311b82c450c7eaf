"""Runs in PyTorch's own environment, and prints how often a step waits for the device.

For each line of its input it then takes a step, and prints the seconds.
"""

import sys
import time
import warnings
from collections.abc import Callable

import torch
from torch import nn

WARM_STEPS = 3


def normed(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            normed(inputs, outputs, 3, stride), nn.ReLU(), normed(outputs, outputs, 3)
        )
        self.shortcut = normed(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def resnet18(width: int) -> nn.Module:
    widths = [width << stage for stage in (0, 0, 0, 1, 1, 2, 2, 3, 3)]
    stem = normed(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], 10)
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


def training(width: int, home: str) -> Callable[[], object]:
    model = resnet18(width).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    pictures, labels = torch.randn(2, 3, 32, 32).to(home), torch.arange(2).to(home)

    def step() -> object:
        inputs, targets = pictures.cuda(), labels.cuda()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), targets)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def count_waits(step: Callable[[], object]) -> int:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        step()
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(each.message) for each in caught)


def main(case: str) -> None:
    shapes = {"narrow": (4, "cuda"), "uploading": (4, "cpu"), "whole": (64, "cuda")}
    step = torch.ones(1).cuda().item if case == "read" else training(*shapes[case])
    for _ in range(WARM_STEPS):
        step()
    print(count_waits(step), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        step()
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
