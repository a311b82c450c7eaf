"""What two devices need not agree on in PyTorch's operator samples, and what is compared then."""

import re

import torch

TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3, torch.float32: 1e-4, torch.float64: 1e-7}


def tolerance_of(name, dtype):
    # CUDA's fused attention takes its gradients from an output that it has rounded to 16 bits.
    rounds_twice = name.endswith("scaled_dot_product_attention") and dtype.itemsize == 2
    return TOLERANCES.get(dtype, 0) * (4 if rounds_twice else 1)


def nothing(result, sample):
    """Only shapes and types are left."""
    if isinstance(result, torch.Tensor):
        return result.new_zeros(result.shape)
    return [nothing(each, sample) for each in result]


def product(u, s, vh):
    k = s.shape[-1]
    return s, u[..., :k] * s.unsqueeze(-2) @ vh[..., :k, :]


def eigen(result, sample):
    values, vectors = result
    return spectrum(values, sample), vectors * values.unsqueeze(-2) @ vectors.inverse()


def spectrum(values, sample):
    if not values.is_complex():
        return values
    return values.real.sort().values, values.imag.sort().values


def statistics(result, sample):
    return [each.to(result[0].dtype) for each in result[:3]]


def batch_norm(result, sample):
    training = sample.args[-3]
    return statistics(result, sample) if training else result[0]


def has_ties(sample):
    return sample.input.unique().numel() < sample.input.numel()


def untied(result, sample):
    if not has_ties(sample):
        return result
    return (result if torch.is_tensor(result) else result[0]).detach()


def frequency(result, sample):
    if not has_ties(sample):
        return result
    rows = sample.input.movedim(sample.args[0] if sample.args else -1, -1)
    return (rows == result.values.cpu().reshape(*rows.shape[:-1], 1)).sum(-1)


# A pattern of names, and what to make of a result.
VIEWS = {
    # Memory that nothing has written.
    r"(new_)?empty(_like|_strided|_permuted)?|resize_|resize_as_": nothing,
    # The devices have different generators.
    r"bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal.*|uniform": nothing,
    r"rand(n|int)?(_like)?|(svd|pca)_lowrank": nothing,
    r"nn.functional.(dropout.*|alpha_dropout|.*dropout.with_train|rrelu)": nothing,
    # Vectors have any sign or phase, and a general matrix's eigenvalues any order.
    r"linalg.svd": lambda result, sample: product(*result),
    r"svd": lambda result, sample: product(result.U, result.S, result.V.mH),
    r"linalg.eigh?": eigen,
    r"linalg.eigvals": spectrum,
    # Any of several equal elements may be chosen, and gets the gradient.
    r"topk|kthvalue|msort|(nan)?median": untied,
    # So may any of several values that are equally frequent.
    r"mode": frequency,
    # CUDA keeps the statistics of halves as floats.
    r"native_layer_norm|_batch_norm_with_update": statistics,
    # Outside training, the CPU returns empty statistics and CUDA the running ones.
    r"native_batch_norm|_native_batch_norm_legit": batch_norm,
}


def view_of(name):
    found = (view for pattern, view in VIEWS.items() if re.fullmatch(pattern, name))
    return next(found, None)


def adjust(name, sample):
    """Takes chance out of some operators, and asks for CUDA's only kind of least squares."""
    if name in ("sort", "argsort") and has_ties(sample):
        sample.kwargs.update(zip(("dim", "descending"), sample.args, strict=False), stable=True)
        sample.args = ()
    if "fractional_max_pool" in name and sample.kwargs.get("_random_samples") is None:
        shape = *sample.input.shape[:2], int(name[-2])
        sample.kwargs["_random_samples"] = torch.rand(shape).to(sample.input.dtype)
    if name.startswith("linalg.lstsq"):
        sample.kwargs["driver"] = "gels"
    if name == "nn.functional.scaled_dot_product_attention":
        sample.kwargs["dropout_p"] = 0.0
    if name == "nn.functional.multi_head_attention_forward":
        sample.args = *sample.args[:9], 0.0, *sample.args[10:]
