"""LMMSE channel estimation, with the covariance estimated again from the pilots of the target budget."""

import torch
from torch import Tensor

from benchmark import Access, Grids, TrainingData, pilot_estimates, power

from ._wiener import mean_by_lag, used_carriers
from .lmmse import CHUNK, Lmmse

# The first zero of J0: beyond it, one correlation no longer tells the Doppler.
LARGEST_DOPPLER_ANGLE = 2.4


class LmmseAdapted(Lmmse):
    access = Access.UNLABELLED

    def adapt(self, target: TrainingData[Grids]) -> None:
        used = used_carriers(target.draw(1).pilots)
        over_time = over_frequency = gains = torch.zeros((), device=target.device)
        for grids in target.batches(CHUNK):
            pilot_symbols, estimates = pilot_estimates(grids)
            trust = 1 / (1 + grids.noise_variance)  # noisy grids count less
            estimates, noise = estimates[..., used] * trust.view(-1, 1, 1, 1), (grids.noise_variance * trust**2).mean()
            over_frequency = over_frequency + _covariance(estimates.flatten(0, 2), noise)
            over_time = over_time + _covariance(estimates.mT.flatten(0, 2), noise)
            gains = gains + power(estimates).mean((0, 2, 3)) - noise
        gains = gains.clamp(min=1e-3 * float(gains.abs().max()))
        self.gains = gains / gains.mean()
        self.frequency_correlation = (
            mean_by_lag(over_frequency, used, grids.y.shape[3]) / over_frequency.diagonal().real.mean()
        )
        if len(pilot_symbols) > 1:
            self.time_correlation = _clarke(over_time, pilot_symbols, grids.y.shape[2])
        self.decompose(used)


def _covariance(rows: Tensor, noise: Tensor) -> Tensor:
    return rows.T @ rows.conj() / len(rows) - noise * torch.eye(rows.shape[1], device=rows.device)


def _clarke(covariance: Tensor, pilot_symbols: Tensor, symbols: int) -> Tensor:
    """[symbols]: Clarke's correlation, around a mean Doppler shift, that fits the first two pilot symbols."""
    measured = covariance[1, 0] / covariance.diagonal().real.mean()
    angles = torch.linspace(0, LARGEST_DOPPLER_ANGLE, 1000, device=measured.device)
    angle = angles[(torch.special.bessel_j0(angles) - measured.abs()).abs().argmin()]
    lags = torch.arange(symbols, device=measured.device) / (pilot_symbols[1] - pilot_symbols[0])
    return torch.special.bessel_j0(angle * lags) * torch.exp(1j * measured.angle() * lags)
