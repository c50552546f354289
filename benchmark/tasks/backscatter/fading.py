"""The direct and the backscatter channel."""

import math

import torch
from torch import Tensor

from ...phy.fading import rayleigh_gains
from ...phy.signals import complex_normal, phasor
from .domain import BackscatterDomain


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
    shape = (frames, domain.frame_symbols, domain.antennas)
    return rayleigh_gains(*shape, domain.doppler_cycles_per_frame, domain.spatial_correlation, generator)
