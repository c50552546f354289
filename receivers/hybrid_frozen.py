"""`hybrid` without target data: a learned mixture-of-Gaussians channel estimator, refined with the data symbols.

Combining and demapping are the textbook ones, so one model serves every modulation and number of antennas. The channel
decoder is not used.
"""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor

from benchmark import Grids, NotSupported, Receiver, TrainingData, combine_and_demap, power, soft_symbols

from ._mixture_estimator import Estimator, Posterior
from ._mixture_learning import layout_of, learn_prior
from ._mixture_prior import MixturePrior
from ._noise import antenna_gains, noise_floor, reconciled

MOST_CARRIERS = 512
FIRST_DOPPLER_GUESS = 2
# How far the noise measured on pilots, before and after a channel estimate, may stray from the truth.
BLIND_TOLERANCE, RESIDUAL_TOLERANCE = 0.5, 0.1


@dataclass
class HybridFrozen(Receiver):
    refinements: NonNegativeInt = 2
    """Passes that estimate the channel again, with the data symbols' posteriors as further pilots."""
    training_grids: PositiveInt = 2048
    """The most grids that one domain's training uses."""

    def pretrain(self, source: TrainingData[Grids]) -> None:
        self.prior = MixturePrior()
        self.learn(source)
        self.prior.requires_grad_(False)

    def learn(self, data: TrainingData[Grids]) -> None:
        grids = data.draw(1)
        _check_size(grids)
        data.train_shared(self.prior, learn_prior, grids=min(data.frames, self.training_grids))
        self.estimator = Estimator(self.prior, *layout_of(grids))

    def receive(self, grids: Grids) -> Tensor:
        used, is_pilot = layout_of(grids)
        if not (torch.equal(used, self.estimator.used) and torch.equal(is_pilot, self.estimator.is_pilot)):
            _check_size(grids)
            self.estimator = Estimator(self.prior, used, is_pilot)
        y, pilots, told = grids.y[..., used], grids.pilots[:, used], grids.noise_variance
        on_pilots = (y * pilots.conj())[:, :, is_pilot]
        noise = reconciled(told, noise_floor(on_pilots), BLIND_TOLERANCE)
        gains = antenna_gains(y, noise)
        level = torch.zeros(len(y), dtype=torch.long, device=y.device)
        posterior = self.estimator.estimate(y * pilots.conj(), level, noise, gains, level + FIRST_DOPPLER_GUESS)
        for _ in range(self.refinements):
            seen, worth = _with_data(y, pilots, is_pilot, posterior, noise, grids.bits_per_symbol)
            level = (worth[:, None] - self.estimator.worth).abs().argmin(1)
            posterior = self.estimator.estimate(seen, level, noise, gains, posterior.doppler)
            residual = power(on_pilots - posterior.channel[:, :, is_pilot]) + posterior.error[:, :, is_pilot]
            noise = reconciled(told, residual.mean((1, 2, 3)), RESIDUAL_TOLERANCE)
        channel = torch.zeros_like(grids.y)
        channel[..., used] = posterior.channel
        return combine_and_demap(grids, channel, noise.view(-1, 1, 1, 1) + posterior.error)


def _check_size(grids: Grids) -> None:
    if grids.y.shape[3] > MOST_CARRIERS:
        raise NotSupported(f"its filters span at most {MOST_CARRIERS} subcarriers, not {grids.y.shape[3]}")


def _with_data(
    y: Tensor, pilots: Tensor, is_pilot: Tensor, posterior: Posterior, noise: Tensor, bits_per_symbol: int
) -> tuple[Tensor, Tensor]:
    """A noisy view of the channel on every symbol [B, A, S, K], and a data symbol's worth against a pilot [B].

    It is one Newton step on the likelihood with the data summed out; a plain EM step would be several times shorter.
    """
    channel = posterior.channel
    weights = channel.conj() * (noise.view(-1, 1, 1, 1) + posterior.error).reciprocal()
    mean, energy = soft_symbols((weights * y).sum(1), (weights * channel).real.sum(1), bits_per_symbol)
    worth = power(mean[:, ~is_pilot]).mean((1, 2)).clamp(0.15, 1)
    on_data = channel + (y * mean.conj()[:, None] - channel * energy[:, None]) * worth.reciprocal().view(-1, 1, 1, 1)
    return torch.where(is_pilot[:, None], y * pilots.conj(), on_data), worth
