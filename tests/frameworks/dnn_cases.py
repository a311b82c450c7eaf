"""PyTorch's use of cuDNN, against the CPU. Each argument names a case, which checks itself."""

import copy
import itertools
import sys

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pack_padded_sequence

TOLERANCE = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def same(on_device, exact):
    """The tolerance is that of the device's type, for the largest value."""
    limit = TOLERANCE[on_device.dtype] * max(1, exact.abs().max().item())
    torch.testing.assert_close(on_device.cpu().double(), exact.double(), rtol=0, atol=limit)


def uses_cudnn(function):
    if function is None:
        return False
    return "Cudnn" in function.name() or any(uses_cudnn(f) for f, _ in function.next_functions)


def compare(function, *inputs, module=None, shows=True):
    """Outputs, gradients and buffers, against doubles on the CPU. `shows`: autograd names cuDNN."""
    results = []
    for device in "cuda", "cpu":
        kind = {} if device == "cuda" else {"dtype": torch.float64}
        leaves = [each.to(device, **kind).detach().requires_grad_() for each in inputs]
        layers = [copy.deepcopy(module).to(device, **kind)] if module else []
        outputs = function(*layers, *leaves)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        assert device == "cpu" or not shows or uses_cudnn(outputs[0].grad_fn)
        generator = torch.Generator().manual_seed(2)
        seeds = [torch.randn(o.shape, generator=generator).bfloat16().to(o) for o in outputs]
        leaves += [each for layer in layers for each in layer.parameters()]
        buffers = [b for layer in layers for b in layer.buffers() if b.is_floating_point()]
        results.append([*outputs, *torch.autograd.grad(outputs, leaves, seeds), *buffers])
    for pair in zip(*results, strict=True):
        same(*pair)


def apply(module, x):
    return module(x)


def channels_last(x):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.contiguous(memory_format=formats.get(x.dim(), torch.contiguous_format))


def convolutions():
    layers = [
        (nn.Conv1d(4, 6, 3, stride=2, padding=1), (2, 4, 9)),
        (nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 2), dilation=(1, 2)), (2, 4, 7, 6)),
        (nn.Conv2d(4, 6, 3, groups=2, bias=False), (1, 4, 5, 5)),
        (nn.Conv2d(4, 4, 1, padding=2), (2, 4, 1, 1)),
        (nn.Conv3d(2, 4, (2, 3, 1), stride=(1, 2, 1), padding=1), (2, 2, 3, 5, 4)),
        (nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1, groups=2), (2, 4, 4, 3)),
    ]
    for kind, (layer, shape) in itertools.product(TOLERANCE, layers):
        x = torch.randn(shape).to(kind)
        backend = torch._C._select_conv_backend(
            x.cuda(), layer.weight.to("cuda", kind), None, layer.stride, layer.padding,
            layer.dilation, layer.transposed, layer.output_padding, layer.groups,
        )  # fmt: skip
        assert "Cudnn" in str(backend)
        for each in x, channels_last(x):
            compare(apply, each, module=copy.deepcopy(layer).to(kind), shows=False)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        compare(apply, torch.randn(2, 3, 8, 8), module=nn.Conv2d(3, 5, 3), shows=False)


def fused():
    for kind in torch.float32, torch.float16:
        x, w, z, bias = (
            torch.randn(s).to(kind) for s in [(2, 4, 6, 6), (8, 4, 3, 3), (2, 8, 6, 6), 8]
        )
        exact = functional.conv2d(x.double(), w.double(), bias.double(), padding=1)
        window = (1, 1), (1, 1), (1, 1), 1
        x, w, bias = x.cuda(), w.cuda(), bias.cuda()
        same(torch.cudnn_convolution_relu(x, w, bias, *window), exact.relu())
        same(
            torch.cudnn_convolution_add_relu(x, w, z.cuda(), 0.5, bias, *window),
            (exact + z / 2).relu(),
        )


def norms():
    layers = [
        (nn.BatchNorm1d, (5, 3, 4)),
        (nn.BatchNorm2d, (2, 3, 4, 5)),
        (nn.BatchNorm3d, (2, 3, 2, 3, 2)),
    ]
    for (layer, shape), trains in itertools.product(layers, (True, False)):
        module = layer(3).train(trains)
        nn.init.normal_(module.weight), nn.init.normal_(module.running_mean)
        x = torch.randn(shape) * 3 + 5
        # PyTorch's own kernel goes backward from inference, and rounds the mean to a half.
        for each in [x, channels_last(x)] + [x.half()] * trains:
            compare(apply, each, module=module)
        compare(apply, x.double(), module=module.double())


def flat(output, states):
    return output, *(states if isinstance(states, tuple) else [states])


def recurrent():
    def padded(module, x, *states):
        return flat(*module(x, states if len(states) == 2 else states[0]))

    def packed(module, x):
        output, states = module(pack_padded_sequence(x, [2, 5, 1], enforce_sorted=False))
        return flat(output.data, states)

    kinds = [(nn.RNN, {}), (nn.RNN, {"nonlinearity": "relu", "bias": False}), (nn.GRU, {}),
             (nn.LSTM, {}), (nn.LSTM, {"proj_size": 2})]  # fmt: skip
    for (kind, options), sides in itertools.product(kinds, (1, 2)):
        module = kind(4, 6, num_layers=2, bidirectional=sides == 2, **options)
        widths = [options.get("proj_size", 6), 6][: 1 + (kind is nn.LSTM)]
        inputs = torch.randn(5, 3, 4), *(torch.randn(2 * sides, 3, width) for width in widths)
        compare(padded, *inputs, module=module)
        compare(packed, inputs[0], module=module)
    for kind in torch.float16, torch.float64:
        compare(packed, inputs[0].to(kind), module=module.to(kind))
    with torch.no_grad():
        module = nn.GRU(4, 6, num_layers=3, bidirectional=True, batch_first=True).eval()
        same(copy.deepcopy(module).cuda()(inputs[0].cuda())[0], module(inputs[0])[0])


def dropout():
    """Each layer passes its input on, so the output shows the mask, and the gradient must too."""
    module = nn.RNN(64, 64, num_layers=2, nonlinearity="relu", bias=False, dropout=0.25)
    for name, weight in module.named_parameters():
        weight.data = torch.eye(64) * ("_ih" in name)
    x = torch.ones(8, 8, 64, device="cuda", requires_grad=True)
    first, second = module.cuda()(x)[0], module(x)[0]
    first.sum().backward()
    same(x.grad, first.detach().cpu())
    same(module.weight_ih_l1.grad.diagonal(), first.detach().cpu().sum((0, 1)))
    same(first.cpu().unique(), torch.tensor([0, 4 / 3]))
    assert 0.2 < (first.cpu() == 0).float().mean() < 0.3
    assert not torch.equal(first, second)
    same(module.eval()(x)[0], x.detach().cpu())


def ctc():
    labels = torch.tensor([1, 1, 3, 4, 2, 2, 2], dtype=torch.int32)
    lengths = torch.full((3,), 9, dtype=torch.int32), torch.tensor([4, 0, 3], dtype=torch.int32)

    def loss(x, place, **options):
        lists = (each.to(place) for each in (labels, *lengths))
        return functional.ctc_loss(x.log_softmax(2), *lists, reduction="none", **options)

    compare(lambda x: loss(x, "cpu"), torch.randn(9, 3, 5))
    compare(lambda x: loss(x, x.device), torch.randn(9, 3, 5))

    # The first sample is now too short. PyTorch tells that from cuDNN's cost of 0.
    lengths[0][:] = 4
    lengths[1][2] = 2
    labels = labels[:6]
    compare(lambda x: loss(x, "cpu", zero_infinity=True), torch.randn(4, 3, 5))


def sampling():
    def sample(x, grid):
        return functional.grid_sample(x, grid, align_corners=True)

    def make_grid(matrices):
        if matrices.is_cuda:
            return torch.cudnn_affine_grid_generator(matrices, 2, 3, 4, 5)
        return functional.affine_grid(matrices, [2, 3, 4, 5], align_corners=True)

    for kind in torch.float32, torch.float64:
        compare(sample, torch.randn(2, 3, 5, 4, dtype=kind), torch.randn(2, 3, 6, 2, dtype=kind))
        compare(make_grid, torch.randn(2, 2, 3, dtype=kind))


def attend(q, k, v, **options):
    options = {name: o.to(q) if torch.is_tensor(o) else o for name, o in options.items()}
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if q.is_cuda else SDPBackend.MATH):
        return functional.scaled_dot_product_attention(q, k, v, **options)


def attention():
    # With padding on the left, the first queries have no keys, and give zeros.
    padded = torch.full((16, 16), -torch.inf).triu(1).index_fill(1, torch.arange(3), -torch.inf)
    for kind, heads, options in [
        (torch.float16, 4, {}),
        (torch.bfloat16, 4, {"is_causal": True}),
        (torch.float16, 2, {"enable_gqa": True, "scale": 0.3}),
        (torch.float16, 4, {"attn_mask": torch.randn(2, 1, 16, 16).half()}),
        (torch.float16, 4, {"attn_mask": padded}),
    ]:
        inputs = [torch.randn(2, 16, h, 8).to(kind).transpose(1, 2) for h in (4, heads, heads)]
        compare(lambda *inputs, options=options: attend(*inputs, **options), *inputs)
    # With equal scores, and the identity for V, the output is the mask.
    zeros = torch.zeros(1, 1, 64, 64, dtype=torch.float16, device="cuda")
    v = torch.eye(64).half().cuda()[None, None].requires_grad_()
    output = attend(zeros, zeros, v, dropout_p=0.25)
    output.backward(v.detach())
    same(v.grad * 64, output.detach().cpu().mT * 64)
    assert 0.2 < (output.cpu() == 0).float().mean() < 0.3


class Reader(nn.Module):
    """Three convolutions and a batch norm of distinct shapes, under an LSTM."""

    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 3, 2)
        )
        self.lstm = nn.LSTM(12, 8, batch_first=True)

    def forward(self, x):
        return self.lstm(self.front(x).transpose(1, 2).flatten(2))[0][:, -1]


def losses(device, count):
    """Each step waits once, for its loss."""
    torch.manual_seed(1)
    network = Reader().to(device)
    inputs, labels = torch.randn(8, 1, 9, 9).to(device), torch.randint(8, (8,)).to(device)
    optimiser = torch.optim.SGD(network.parameters(), lr=1, momentum=0.5)
    seen = []
    for _ in range(count):
        loss = functional.cross_entropy(network(inputs), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        seen.append(loss.item())
    return torch.tensor(seen)


def training():
    expected = losses("cpu", 8)
    same(losses("cuda", 8), expected)
    assert expected[-1] < expected[0] * 0.6


def steps():
    losses("cuda", 4)


def more_steps():
    losses("cuda", 9)


if __name__ == "__main__":
    # A GPU would otherwise round floats to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    for name in sys.argv[1:]:
        torch.manual_seed(1)
        globals()[name]()
        print("ok", name, flush=True)
