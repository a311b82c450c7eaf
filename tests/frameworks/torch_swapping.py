"""Trains a small model on enough data to fill most of the device, and prints its losses."""

import sys

import torch

seed, ballast_mibs = map(int, sys.argv[1:])
torch.manual_seed(seed)
model = torch.nn.Sequential(
    torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 8)
).cuda()
data = torch.randn(ballast_mibs * 4096, 64).cuda()
labels = torch.randint(8, (64,)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
print("ready", flush=True)
sys.stdin.readline()
for batch in data.view(-1, 64, 64)[:: len(data) // 64 // 150]:
    optimiser.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(batch), labels)
    loss.backward()
    optimiser.step()
    print(loss.item())
