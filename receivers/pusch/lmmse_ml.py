"""LMMSE channel estimation with the source's covariance over time and frequency, and maximum-likelihood detection."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark import PuschReceiver, Slots, TrainingData, detect_ml, power

from .._local_covariance import SUBCARRIERS_PER_BLOCK
from ._despreading import Despread, despread
from ._parts import bands, in_parts

# The covariance spans this many PRBs, and a wider allocation is filtered in bands.
BAND_PRBS = 48
SYMBOLS = 14
CHUNK = 64


class Modes(NamedTuple):
    """The R eigenmodes of a covariance on the DMRS, along one axis of the grid."""

    values: Tensor  # [R]
    vectors: Tensor  # [sets of positions, R]
    spreading: Tensor  # [positions, R]: the covariance of the channel with each mode


class Covariances(NamedTuple):
    """Of the source's true channels, for unit power."""

    over_time: Tensor  # [symbols, symbols]
    over_frequency: Tensor  # [subcarriers, subcarriers]


def measured_covariances(source: TrainingData[Slots], slots: int) -> Covariances:
    over_time, over_frequency = (
        torch.zeros(size, size, dtype=torch.complex64, device=source.device)
        for size in (SYMBOLS, BAND_PRBS * SUBCARRIERS_PER_BLOCK)
    )
    for start in range(0, slots, CHUNK):
        channel = source.draw(min(CHUNK, slots - start), start, prbs=BAND_PRBS).channel
        # Neighbouring symbols, and neighbouring subcarriers, add little.
        rows = channel[..., :: SYMBOLS - 1, :].flatten(0, 3)
        columns = channel[..., ::SUBCARRIERS_PER_BLOCK].mT.flatten(0, 3)
        over_frequency += rows.T @ rows.conj()
        over_time += columns.T @ columns.conj()
    return Covariances(*(total / total.diagonal().real.mean() for total in (over_time, over_frequency)))


@dataclass
class LmmseMl(PuschReceiver):
    source_slots: PositiveInt = 512
    """The most slots whose true channels the covariance is taken from."""

    def pretrain(self, source: TrainingData[Slots]) -> None:
        self.filter = WienerFilter(measured_covariances(source, min(source.frames, self.source_slots)))

    def receive(self, slots: Slots) -> Tensor:
        return in_parts(slots, self._receive)

    def _receive(self, slots: Slots) -> Tensor:
        channel = slots.y.new_empty(len(slots), slots.users, *slots.y.shape[1:])
        noise = slots.noise_variance.view(-1, 1, 1).repeat(1, *slots.data_mask.shape)
        gains = received_gains(despread(slots), slots.noise_variance)
        for subcarriers, band in bands(slots, BAND_PRBS):
            dmrs = despread(band)
            for user in range(slots.users):
                channel[:, user, ..., subcarriers], error = self.filter.estimate(band, dmrs, user, gains[:, user])
                noise[..., subcarriers] += error
        return detect_ml(slots.y, channel, noise, slots.bits_per_symbol, slots.data_mask)


def received_gains(dmrs: Despread, noise_variance: Tensor) -> Tensor:
    """[B, U], the mean power of each user's channel."""
    noise = noise_variance[:, None] / dmrs.energy
    return (power(dmrs.estimates).mean((2, 3, 4)) - noise).maximum(noise / 100)


class WienerFilter:
    """The exact filter over time and frequency at once, for a covariance that is the product of the two."""

    def __init__(self, covariances: Covariances) -> None:
        self._covariances = covariances
        self._made: dict[tuple[object, ...], Modes] = {}

    def __deepcopy__(self, memo: dict[int, object]) -> "WienerFilter":
        return self  # nothing in it depends on a received signal

    def estimate(self, band: Slots, dmrs: Despread, user: int, gain: Tensor) -> tuple[Tensor, Tensor]:
        """One user's channel [B, A, S, K] of mean power `gain` [B], and the variance of its error [B, S, K]."""
        time = self._modes(self._covariances.over_time, dmrs.symbols, SYMBOLS)
        frequency = self._modes(self._covariances.over_frequency, dmrs.carriers[user], band.y.shape[3])
        gain = gain.view(-1, 1, 1)
        noise = band.noise_variance.view(-1, 1, 1) / dmrs.energy
        weights = 1 / (time.values[:, None] * frequency.values + noise / gain)  # [B, time modes, frequency modes]
        seen = time.vectors.mH @ dmrs.estimates[:, user] @ frequency.vectors.conj()
        channel = time.spreading @ ((weights[:, None] * seen) @ frequency.spreading.T)
        explained = power(time.spreading) @ (weights @ power(frequency.spreading).T)
        return channel, gain * (1 - explained).clamp(min=0)

    def _modes(self, covariance: Tensor, sets: Tensor, length: int) -> Modes:
        """Of the means over the `sets` [count, size] of the first `length` positions."""
        key = (len(covariance), length, sets.device, sets.shape, *sets.flatten().tolist())
        if key not in self._made:
            cross = covariance.to(sets.device, torch.complex128)[:length, sets].mean(2)
            values, vectors = torch.linalg.eigh(cross[sets].mean(1))
            self._made[key] = Modes(values.float().clamp(min=0), vectors.cfloat(), (cross @ vectors).cfloat())
        return self._made[key]
