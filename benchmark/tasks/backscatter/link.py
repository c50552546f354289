"""The backscatter link: x = h s + alpha f g s c + u."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ...hashing import Stream
from ..link import Link, add_noise, generator, normal_pairs, phasor
from . import impairments
from .ambient import constellation, draw_ambient
from .domain import BackscatterDomain
from .fading import draw_channels, draw_scattering
from .frames import Frames

BATCH_FRAMES = 16
BATCH_SAMPLES = 2**21


@dataclass(frozen=True)
class DrawnFrames:
    bits: Tensor  # [F, T]
    direct: Tensor  # [F, T or 1, M]
    reflected: Tensor  # [F, T or 1, M]
    signal: Tensor  # [F, T, M, N]
    noise: Tensor  # [F, T, M, N], CN(0, 2)


class BackscatterLink(Link):
    def __init__(self, domain: BackscatterDomain) -> None:
        self.domain = domain
        self._shape = (domain.frame_symbols, domain.antennas, domain.samples_per_symbol)
        self._constellation = constellation(domain.ambient)
        self.batch_size = batch_frames(math.prod(self._shape))
        self.bits_per_frame = domain.frame_symbols - domain.pilots

    def draw(self, stream: Stream, index: int) -> DrawnFrames:
        domain, frames, seed = self.domain, self.batch_size, stream.batch_seed(index)
        bits = torch.randint(2, (frames, domain.frame_symbols), generator=generator(seed, "bits")).float()
        bits[:, : domain.pilots] = torch.arange(domain.pilots) % 2
        states = impairments.tag_states(domain, bits, generator(seed, "timing"))
        direct, reflected = draw_channels(domain, frames, generator(seed, "channel"))
        signal = self._illuminate(direct, reflected, states, generator(seed, "ambient"))
        if domain.interferer_power_ratio:
            random, gain = generator(seed, "interferer"), math.sqrt(domain.interferer_power_ratio)
            at_tag = phasor(2 * math.pi * torch.rand(frames, 1, 1, generator=random))
            second_direct = draw_scattering(domain, frames, random)
            signal += self._illuminate(gain * second_direct, gain * at_tag * reflected, states, random)
        if domain.carrier_offset_cycles_per_sample:
            signal *= impairments.carrier_rotation(domain)[:, None]
        noise = normal_pairs(frames, *self._shape, generator=generator(seed, "noise"))
        if domain.impulse_probability:
            noise *= impairments.impulse_gains(domain, frames, generator(seed, "impulses"))
        return DrawnFrames(bits, direct, reflected, signal, noise)

    def _illuminate(self, direct: Tensor, reflected: Tensor, states: Tensor, random: torch.Generator) -> Tensor:
        """[F, T, M, N]: what the reader receives of one source."""
        symbols, _, samples = self._shape
        ambient = draw_ambient(self.domain.ambient, len(states), symbols * samples, random).view(-1, symbols, samples)
        if states.shape[-1] == 1:
            return _outer(direct + states * reflected, ambient)
        return _outer(direct, ambient).add_(_outer(reflected, states * ambient))

    def observe(self, drawn: DrawnFrames, snr_db: Tensor) -> Frames:
        count, pilots = len(snr_db), self.domain.pilots
        noise_variance = 10 ** (-snr_db / 10)
        samples = add_noise(drawn.signal[:count], drawn.noise[:count], noise_variance)
        if self.domain.adc_bits:
            samples = impairments.quantise(self.domain, samples)
        data = slice(pilots, None) if drawn.direct.shape[1] > 1 else slice(None)
        return Frames.split(samples, drawn.bits[:count], pilots).replace(
            direct_channel=drawn.direct[:count, data],
            backscatter_channel=drawn.reflected[:count, data],
            noise_variance=noise_variance,
            constellation=self._constellation,
        )

    def count_errors(self, drawn: DrawnFrames, llr: Tensor) -> Tensor:
        return decision_errors(drawn.bits, llr)


def _outer(gains: Tensor, waves: Tensor) -> Tensor:
    """`gains` [F, T or 1, M] times `waves` [F, T, N], as [F, T, M, N]. torch is slow on so short an inner axis."""
    product = torch.empty(*waves.shape[:2], gains.shape[2], waves.shape[2], dtype=waves.dtype)
    rows = gains.expand(*waves.shape[:2], -1).flatten(0, 1).contiguous()
    _fill_outer(product.flatten(0, 1).numpy(), rows.numpy(), waves.flatten(0, 1).numpy())
    return product


@njit(cache=True)
def _fill_outer(product: np.ndarray, gains: np.ndarray, waves: np.ndarray) -> None:
    for symbol in range(len(product)):
        for antenna in range(product.shape[1]):
            gain = gains[symbol, antenna]
            for sample in range(product.shape[2]):
                product[symbol, antenna, sample] = gain * waves[symbol, sample]


def batch_frames(frame_samples: int) -> int:
    return max(1, min(BATCH_FRAMES, BATCH_SAMPLES // frame_samples))


def decision_errors(bits: Tensor, llr: Tensor) -> Tensor:
    """[F] errors of `llr` [F, D] against the last D of `bits`."""
    return ((llr.cpu() > 0) != bits[: len(llr), -llr.shape[1] :].bool()).sum(1)


def build_link(domain: BackscatterDomain) -> Link:
    from .recorded_link import RecordedLink

    return RecordedLink.of(domain) if domain.is_recorded else BackscatterLink(domain)
