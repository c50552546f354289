"""The backscatter link: x = h s + alpha f g s c + u."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit
from torch import Tensor

from ...core.hashing import Stream
from ...core.link import Link, generator
from ...phy.exact import scaled, times
from ...phy.signals import normal_pairs, phasor
from . import impairments
from .ambient import constellation, draw_ambient
from .domain import BackscatterDomain
from .fading import draw_channels, draw_scattering
from .frames import Frames, batch_frames, decision_errors


@dataclass(frozen=True)
class DrawnFrames:
    """All that is random in one batch."""

    bits: Tensor  # [F, T]
    direct: Tensor  # [F, T or 1, M]
    reflected: Tensor  # [F, T or 1, M]
    gains: Tensor  # [F, T, rays, M]; the signal is the sum over rays of gain times wave
    waves: Tensor  # [F, T, rays, N]
    noise: Tensor  # [F, T, M, N], CN(0, 2)


class BackscatterLink(Link):
    """A sample is one tag frame, with its own channel."""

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
        rays = self._rays(direct, reflected, states, generator(seed, "ambient"))
        if domain.interferer_power_ratio:
            random, gain = generator(seed, "interferer"), math.sqrt(domain.interferer_power_ratio)
            at_tag = phasor(2 * math.pi * torch.rand(frames, 1, 1, generator=random))
            second_direct = draw_scattering(domain, frames, random)
            rays += self._rays(gain * second_direct, gain * at_tag * reflected, states, random)
        gains = torch.stack([gain.expand(-1, domain.frame_symbols, -1) for gain, _ in rays], 2)
        waves = torch.stack([wave for _, wave in rays], 2)
        if domain.carrier_offset_cycles_per_sample:
            waves *= impairments.carrier_rotation(domain)[:, None]
        noise = normal_pairs(frames, *self._shape, generator=generator(seed, "noise"))
        if domain.impulse_probability:
            noise *= impairments.impulse_gains(domain, frames, generator(seed, "impulses"))
        return DrawnFrames(bits, direct, reflected, gains, waves, noise)

    def _rays(
        self, direct: Tensor, reflected: Tensor, states: Tensor, random: torch.Generator
    ) -> list[tuple[Tensor, Tensor]]:
        """The gains and waves by which one source reaches the reader."""
        symbols, _, samples = self._shape
        ambient = draw_ambient(self.domain.ambient, len(states), symbols * samples, random).view(-1, symbols, samples)
        if states.shape[-1] == 1:
            return [(direct + states * reflected, ambient)]
        return [(direct, ambient), (reflected, states * ambient)]

    def observe(self, drawn: DrawnFrames, snr_db: Tensor) -> Frames:
        count, pilots = len(snr_db), self.domain.pilots
        noise_variance = 10 ** (-snr_db / 10)
        samples = torch.empty_like(drawn.noise[:count])
        _superpose(
            *(each.numpy() for each in (samples, drawn.gains, drawn.waves, drawn.noise, (noise_variance / 2).sqrt()))
        )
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


@njit(cache=True)
def _superpose(
    samples: np.ndarray, gains: np.ndarray, waves: np.ndarray, noise: np.ndarray, deviations: np.ndarray
) -> None:
    """Rays and noise in one pass, since the time goes into moving arrays of this size."""
    frames, symbols, antennas, length = samples.shape
    for f in range(frames):
        deviation = deviations[f]
        for t in range(symbols):
            for m in range(antennas):
                gain = gains[f, t, 0, m]
                for n in range(length):
                    samples[f, t, m, n] = times(gain, waves[f, t, 0, n]) + scaled(noise[f, t, m, n], deviation)
                for ray in range(1, gains.shape[2]):
                    gain = gains[f, t, ray, m]
                    for n in range(length):
                        samples[f, t, m, n] += times(gain, waves[f, t, ray, n])
