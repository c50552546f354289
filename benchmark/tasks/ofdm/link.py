"""The OFDM link: LDPC, QAM, a resource grid with pilots, a 3GPP channel and noise."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...core.errors import BadInput
from ...core.files import locate
from ...core.hashing import Stream, derive_seed
from ...core.link import Link, generator
from ...core.task import Layout
from ...formats.arrays import choose, open_arrays
from ...phy.amplifier import amplify
from ...phy.channels import Mixture, Paths
from ...phy.ldpc import ldpc_code
from ...phy.qam import constellation
from ...phy.signals import add_noise, normal_pairs
from . import time_domain
from .domain import SYMBOLS, OfdmDomain
from .grids import Grids, fill_grids
from .measured import MeasuredChannels

BATCH_GRIDS = 64
BATCH_ELEMENTS = 2**21


@dataclass(frozen=True)
class DrawnGrids:
    """All that is random in one batch."""

    info_bits: Tensor  # [B, k]
    coded_bits: Tensor  # [B, n]
    channel: Tensor  # [B, A, S, K]
    signal: Tensor  # [B, A, S, K]
    noise: Tensor  # [B, A, S, K], CN(0, 2)


class OfdmLink(Link):
    """A sample is one grid, which holds one codeword."""

    def __init__(self, domain: OfdmDomain) -> None:
        self.domain = domain
        self.code = ldpc_code(domain.info_bits, domain.coded_bits)
        self.batch_size = min(BATCH_GRIDS, BATCH_ELEMENTS // (domain.antennas * SYMBOLS * domain.subcarriers))
        self.bits_per_frame = self.code.k
        self._channels = MeasuredChannels(domain) if domain.is_measured else Mixture(domain.channel, domain)
        self._used = torch.zeros(SYMBOLS, domain.subcarriers, dtype=torch.bool)
        self._used[:, domain.used_carriers] = True
        self.data_mask = self._used.clone()
        self.data_mask[list(domain.pilot_symbols)] = False
        self.pilots = _pilots(domain, self._used & ~self.data_mask)

    def layout(self) -> Layout:
        if isinstance(self._channels, MeasuredChannels):
            return replace(super().layout(), period=self._channels.independent_samples, notes=(self._channels.note(),))
        return super().layout()

    def draw(self, stream: Stream, index: int) -> DrawnGrids:
        domain, count, seed = self.domain, self.batch_size, stream.batch_seed(index)
        info_bits = torch.randint(2, (count, self.code.k), generator=generator(seed, "bits"), dtype=torch.uint8)
        coded_bits = self.code.encode(info_bits).float()
        sent = fill_grids(self.pilots, self.data_mask, coded_bits, domain.bits_per_symbol)
        if domain.amplifier_load_ratio:
            sent = amplify(sent, domain.amplifier_load_ratio, len(domain.used_carriers))
        if isinstance(self._channels, MeasuredChannels):
            channel = self._channels.draw(stream, index, count)
            signal = channel * sent[:, None]
        else:
            signal, channel = self._propagate(sent, derive_seed(seed, "channel"))
        if domain.interferer_power_ratio:
            points = constellation(domain.bits_per_symbol) * math.sqrt(domain.interferer_power_ratio)
            other = points[torch.randint(len(points), sent.shape, generator=generator(seed, "interferer"))]
            signal += self._propagate(other * self._used, derive_seed(seed, "interferer's channel"))[0]
        noise = normal_pairs(*signal.shape, generator=generator(seed, "noise"))
        return DrawnGrids(info_bits, coded_bits, channel, signal, noise)

    def _propagate(self, sent: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        """The received signal and the channel, both [B, A, S, K], of `sent` [B, S, K]."""
        domain = self.domain
        assert isinstance(self._channels, Mixture)
        if domain.time_domain:
            paths = self._channels.draw(seed, len(sent), time_domain.GAIN_SAMPLES, time_domain.gain_rate_hz(domain))
            scale = _unit_gain(paths.frequency_response(domain))
            signal, channel = time_domain.propagate(domain, sent, Paths(paths.gains * scale, paths.delays))
            return signal.contiguous(), channel.contiguous()
        paths = self._channels.draw(seed, len(sent), SYMBOLS, domain.subcarrier_spacing_khz * 1e3)
        channel = paths.frequency_response(domain)
        channel *= _unit_gain(channel)
        return channel * sent[:, None], channel

    def observe(self, drawn: DrawnGrids, snr_db: Tensor) -> Grids:
        count = len(snr_db)
        noise_variance = 10 ** (-snr_db / 10) / (self.domain.bits_per_symbol * self.code.k / self.code.n)
        return Grids(
            y=add_noise(drawn.signal[:count], drawn.noise[:count], noise_variance),
            noise_variance=noise_variance * 10 ** (self.domain.noise_estimate_error_db / 10),
            pilots=self.pilots,
            data_mask=self.data_mask,
            bits_per_symbol=self.domain.bits_per_symbol,
            code=self.code,
            bits=drawn.coded_bits[:count],
            channel=drawn.channel[:count],
            true_noise_variance=noise_variance,
        )

    def count_errors(self, drawn: DrawnGrids, llr: Tensor) -> Tensor:
        decoded = self.code.decode(llr).info_bits.cpu()
        return (decoded ^ drawn.info_bits[: len(llr)]).sum(1, keepdim=True, dtype=torch.int32)


def _pilots(domain: OfdmDomain, positions: Tensor) -> Tensor:
    """[S, K]. The same in every run and domain: a network trained on other pilots fails as if from mismatch."""
    if not domain.pilot_file:
        return constellation(2)[torch.randint(4, positions.shape, generator=generator(0, "pilots"))] * positions
    path = locate(domain.pilot_file)
    array = choose(open_arrays(path), path, None, "a file of its own", "pilots")
    pilots = torch.from_numpy(array.whole().astype("complex64"))
    if pilots.shape != positions.shape or not torch.allclose(pilots.abs(), positions.float(), atol=1e-3):
        raise BadInput(
            f"{array} must be {list(positions.shape)}, of magnitude one on the used subcarriers of symbols "
            f"{list(domain.pilot_symbols)} and zero elsewhere. Match subcarriers, guard_carriers and pilot_symbols."
        )
    return pilots.contiguous()


def _unit_gain(channel: Tensor) -> Tensor:
    """[B, 1, 1, 1]: the factor that gives each grid of `channel` [B, A, time, K] a mean gain of one."""
    mean_gain = 2 * torch.view_as_real(channel).flatten(1).square().mean(1)
    return mean_gain.rsqrt().view(-1, 1, 1, 1)
