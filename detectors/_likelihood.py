"""The likelihood ratio between a channel h and a channel h + d.

Everything is written in terms of d, never as a difference of two large numbers, so that single precision holds at any
SNR and for the faintest tag.
"""

import torch
from torch import Tensor

from benchmark import power

# Keeps exp out of the slow denormal range.
SMALLEST_EXPONENT = -60.0
CACHE_ELEMENTS = 2**17


def likelihood_ratio(
    samples: Tensor, direct: Tensor, reflected: Tensor, noise_variance: Tensor, constellation: Tensor | None
) -> Tensor:
    """[F, D] LLRs of `samples` [F, D, M, N], for channels [F, D or 1, M] and a unit-power source."""
    variance = noise_variance.view(-1, 1)
    snr = power(direct).sum(-1) / variance
    gain = (2 * (direct.conj() * reflected).real + power(reflected)).sum(-1) / variance  # SNR of h + d, less that of h
    filters = torch.stack([direct, reflected], 2).conj() / variance[..., None, None]
    matched = filters @ samples  # [F, D, 2, N]: h^H x and d^H x, over the noise variance
    if constellation is None:
        return _gaussian_source(matched, snr, gain)
    symbols = max(1, CACHE_ELEMENTS // (len(constellation) * samples.shape[-1]))
    parts = (matched, snr.expand(samples.shape[:2]), gain.expand(samples.shape[:2]))
    chunks = zip(*(part.flatten(0, 1).split(symbols) for part in parts), strict=True)
    return torch.cat([_modulated_source(*chunk, constellation) for chunk in chunks]).view(samples.shape[:2])


def _gaussian_source(matched: Tensor, snr: Tensor, gain: Tensor) -> Tensor:
    on_direct, on_reflected = matched.unbind(2)
    energy = power(on_direct).sum(-1)
    added = ((2 * on_direct + on_reflected) * on_reflected.conj()).real.sum(-1)
    change = gain / (1 + snr)
    return (added - energy * change) / (1 + snr + gain) - matched.shape[-1] * torch.log1p(change)


def _modulated_source(matched: Tensor, snr: Tensor, gain: Tensor, points: Tensor) -> Tensor:
    """[symbols] LLRs from `matched` [symbols, 2, N]."""
    weights = torch.stack([2 * points.real, 2 * points.imag, -power(points)], 1)
    energies = torch.stack([snr, gain])[..., None].expand(-1, -1, matched.shape[-1])
    statistics = torch.stack([matched.real.transpose(0, 1), matched.imag.transpose(0, 1), energies], 1)
    metrics = weights @ statistics.flatten(2)  # [2, Q, symbols x N]: under h, and what d adds to that
    metrics[0] -= metrics[0].amax(0)
    metrics[1] += metrics[0]
    peak = metrics[1].amax(0)
    metrics[1] -= peak
    sums = metrics.clamp_(min=SMALLEST_EXPONENT).exp_().sum(1)
    return (peak + (sums[1] / sums[0]).log()).view(len(matched), -1).sum(1)
