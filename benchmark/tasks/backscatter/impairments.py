"""What a real tag and reader add to the paper's link."""

import math

import torch
from torch import Tensor

from ...phy.signals import phasor, power
from .domain import BackscatterDomain


def tag_states(domain: BackscatterDomain, bits: Tensor, generator: torch.Generator) -> Tensor:
    """Whether the tag reflects in each of the reader's samples: [F, T, N], or [F, T, 1] for a tag that is on time."""
    if not (domain.timing_offset_symbols or domain.clock_drift_ppm):
        return bits[..., None]
    symbols, samples = domain.frame_symbols, domain.samples_per_symbol
    reader_time = (torch.arange(symbols * samples, dtype=torch.float64) + 0.5) / samples
    tag_symbol = (reader_time * (1 + domain.clock_drift_ppm * 1e-6) + domain.timing_offset_symbols).floor().long()
    # The frame is followed by other bits; index -1 reaches the last of them, which stands for the bit before the frame.
    neighbours = torch.randint(2, (len(bits), symbols // 8 + 3), generator=generator)
    return torch.cat([bits, neighbours], 1)[:, tag_symbol].unflatten(1, (symbols, samples))


def carrier_rotation(domain: BackscatterDomain) -> Tensor:
    """[T, N]."""
    samples = torch.arange(domain.frame_symbols * domain.samples_per_symbol, dtype=torch.float64)
    return phasor(2 * math.pi * domain.carrier_offset_cycles_per_sample * samples).view(domain.frame_symbols, -1)


def impulse_gains(domain: BackscatterDomain, frames: int, generator: torch.Generator) -> Tensor:
    """[F, T, 1, N] factors on the thermal noise that make it Bernoulli-Gaussian."""
    shape = (frames, domain.frame_symbols, 1, domain.samples_per_symbol)
    hit = torch.rand(shape, generator=generator) < domain.impulse_probability
    return (1 + hit * 10 ** (domain.impulse_power_db / 10)).sqrt()


def quantise(domain: BackscatterDomain, samples: Tensor) -> Tensor:
    """`samples` [F, T, M, N] through a uniform mid-rise converter with one gain for each frame."""
    levels = 2 ** (domain.adc_bits - 1)
    rms = (power(samples).mean((1, 2, 3)) / 2).sqrt()
    step = (rms * 10 ** (domain.adc_headroom_db / 20) / levels).view(-1, 1, 1, 1, 1)
    codes = (torch.view_as_real(samples) / step).floor_().clamp_(-levels, levels - 1)
    return torch.view_as_complex(codes.add_(0.5).mul_(step))
