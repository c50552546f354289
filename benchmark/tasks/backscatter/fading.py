"""The direct and the backscatter channel."""

import math

import torch
from torch import Tensor

from ..link import complex_normal, phasor
from .domain import BackscatterDomain

# Enough for the autocorrelation to equal J0 to rounding, at the largest Doppler that a scenario may set.
DOPPLER_LINES = 32


def draw_channels(domain: BackscatterDomain, frames: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """h and alpha f g, each [frames, T, M], or [frames, 1, M] where they hold still."""
    direct, reflected = (draw_scattering(domain, frames, generator) for _ in range(2))
    if domain.fading == "cascaded":
        reflected = reflected * complex_normal(frames, 1, 1, generator=generator)
    if domain.fading == "rician":
        sight, scattered = (math.sqrt(share / (domain.rician_k + 1)) for share in (domain.rician_k, 1))
        common = 2 * math.pi * torch.rand(frames, 1, 1, generator=generator)  # the reader is not locked to the source
        steering = math.pi * math.sin(math.radians(domain.path_angle_deg)) * torch.arange(domain.antennas)
        direct = sight * phasor(common) + scattered * direct
        reflected = sight * phasor(common + steering + math.radians(domain.path_phase_deg)) + scattered * reflected
    return direct, math.sqrt(domain.zeta) * reflected


def draw_scattering(domain: BackscatterDomain, frames: int, generator: torch.Generator) -> Tensor:
    """[frames, T or 1, M], each element CN(0, 1)."""
    if domain.doppler_cycles_per_frame:
        shifts = domain.doppler_cycles_per_frame * torch.cos(
            (torch.arange(DOPPLER_LINES) + 0.5) * math.pi / DOPPLER_LINES
        )
        times = torch.arange(domain.frame_symbols) / domain.frame_symbols
        lines = phasor(2 * math.pi * torch.outer(times, shifts)) / math.sqrt(DOPPLER_LINES)
        gains = lines @ complex_normal(frames, DOPPLER_LINES, domain.antennas, generator=generator)
    else:
        gains = complex_normal(frames, 1, domain.antennas, generator=generator)
    if domain.spatial_correlation:
        elements = torch.arange(domain.antennas, dtype=torch.float64)
        correlation = domain.spatial_correlation ** (elements[:, None] - elements).abs()
        gains = gains @ torch.linalg.cholesky(correlation).T.to(gains.dtype)
    return gains
