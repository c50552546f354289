"""Flat Rayleigh fading."""

import math

import torch
from torch import Tensor

from .signals import complex_normal, phasor

# Enough for the autocorrelation to equal J0 to rounding, up to five Doppler cycles a frame.
DOPPLER_LINES = 32


def rayleigh_gains(
    frames: int, symbols: int, antennas: int, doppler_cycles: float, correlation: float, generator: torch.Generator
) -> Tensor:
    """[frames, symbols, antennas] gains, each CN(0, 1); without Doppler, [frames, 1, antennas].

    Over time they follow Clarke's model ("A statistical theory of mobile-radio reception"), with `doppler_cycles` of
    the largest shift in a frame. Antennas i and j are correlated by `correlation` ^ |i - j|.
    """
    if doppler_cycles:
        shifts = doppler_cycles * torch.cos((torch.arange(DOPPLER_LINES) + 0.5) * math.pi / DOPPLER_LINES)
        times = torch.arange(symbols) / symbols
        lines = phasor(2 * math.pi * torch.outer(times, shifts)) / math.sqrt(DOPPLER_LINES)
        gains = lines @ complex_normal(frames, DOPPLER_LINES, antennas, generator=generator)
    else:
        gains = complex_normal(frames, 1, antennas, generator=generator)
    if correlation:
        elements = torch.arange(antennas, dtype=torch.float64)
        covariance = correlation ** (elements[:, None] - elements).abs()
        gains = gains @ torch.linalg.cholesky(covariance).T.to(gains.dtype)
    return gains
