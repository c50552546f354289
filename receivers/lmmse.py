"""LMMSE channel estimation from the pilots, with the source domain's covariance over time and frequency."""

from dataclasses import dataclass

import torch
from pydantic import PositiveInt
from torch import Tensor

from benchmark import Grids, NotSupported, Receiver, TrainingData, combine_and_demap, pilot_estimates, power

from ._wiener import mean_by_lag, toeplitz, used_carriers

CHUNK = 256


@dataclass
class Lmmse(Receiver):
    source_grids: PositiveInt = 4096
    """The most true channels that the covariance is taken from."""

    def pretrain(self, source: TrainingData[Grids]) -> None:
        symbols, subcarriers = source.draw(1).data_mask.shape
        over_time = over_frequency = gains = torch.zeros((), device=source.device)
        for grids in source.batches(CHUNK, frames=min(source.frames, self.source_grids)):
            rows, columns = grids.channel.flatten(0, 2), grids.channel.mT.flatten(0, 2)
            over_frequency, over_time = over_frequency + rows.T @ rows.conj(), over_time + columns.T @ columns.conj()
            gains = gains + power(grids.channel).mean((0, 2, 3))
        self.gains = gains / gains.mean()
        self.time_correlation = _normalised(
            mean_by_lag(over_time, torch.arange(symbols, device=source.device), symbols)
        )
        self.frequency_correlation = _normalised(
            mean_by_lag(over_frequency, torch.arange(subcarriers, device=source.device), subcarriers)
        )
        self.decompose(used_carriers(grids.pilots))

    def receive(self, grids: Grids) -> Tensor:
        _, antennas, symbols, subcarriers = grids.y.shape
        if subcarriers > len(self.frequency_correlation):
            raise NotSupported(f"its covariance spans {len(self.frequency_correlation)} subcarriers, not {subcarriers}")
        pilot_symbols, estimates = pilot_estimates(grids)
        used = used_carriers(grids.pilots)
        if not torch.equal(used, self._used):
            self.decompose(used)
        frequency_values, frequency_modes = self._modes
        over_time = toeplitz(self.time_correlation, torch.arange(symbols, device=used.device))[:, pilot_symbols]
        time_values, time_modes = torch.linalg.eigh(over_time[pilot_symbols])
        spreading = over_time @ time_modes  # [S, pilot symbols]
        gains = self.gains if antennas == len(self.gains) else torch.ones(antennas, device=used.device)
        prior = gains[:, None, None] * frequency_values  # [A, 1, K]
        noise = grids.noise_variance.view(-1, 1, 1, 1)
        weights = prior / (prior * time_values.clamp(min=0)[:, None] + noise)  # [B, A, pilot symbols, K]
        modes = time_modes.mH @ estimates[..., used] @ frequency_modes.conj()
        channel = torch.zeros_like(grids.y)
        channel[..., used] = spreading @ ((weights * modes) @ frequency_modes.T)
        error = prior.mean(2, keepdim=True) - power(spreading) @ (weights * prior).mean(3, keepdim=True)
        return combine_and_demap(grids, channel, noise + error.clamp(min=0))

    def decompose(self, used: Tensor) -> None:
        values, modes = torch.linalg.eigh(toeplitz(self.frequency_correlation, used).to(torch.complex128))
        self._used, self._modes = used, (values.float().clamp(min=0), modes.to(torch.complex64))


def _normalised(correlation: Tensor) -> Tensor:
    return correlation / correlation[0].real
