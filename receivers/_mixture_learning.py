"""Fits a MixturePrior to grids whose bits are known, by hard-assignment EM. It needs no true channel."""

import torch
from torch import Tensor

from benchmark import Grids, TrainingData, power

from ._mixture_estimator import DATA_WORTH, LEADING_MODES, Estimator
from ._mixture_prior import MixturePrior
from ._noise import antenna_gains, noise_floor, reconciled
from ._wiener import used_carriers

ROUNDS = 6
CHUNK = 64
LABELLED_TOLERANCE = 0.1
# A member moves half as far as its grids suggest when it has this many of them.
DELAY_PRIOR_GRIDS, DOPPLER_PRIOR_GRIDS = 16.0, 16.0


def layout_of(grids: Grids) -> tuple[Tensor, Tensor]:
    """The [K] used subcarriers, and [S] whether a symbol holds pilots."""
    return used_carriers(grids.pilots), (grids.pilots != 0).any(1)


def learn_prior(prior: MixturePrior, data: TrainingData[Grids], grids: int) -> None:
    used, is_pilot = layout_of(data.draw(1))
    chunks = [_channel_views(data.draw(min(CHUNK, grids - start), start), used) for start in range(0, grids, CHUNK)]
    symbols = torch.arange(len(is_pilot), device=used.device)
    families = ((prior.delay, used, DELAY_PRIOR_GRIDS), (prior.doppler, symbols, DOPPLER_PRIOR_GRIDS))
    for _ in range(ROUNDS):
        estimator = Estimator(prior, used, is_pilot)
        totals = [_Totals(family.steering(positions), len(family.shares)) for family, positions, _ in families]
        for seen, noise in chunks:
            _accumulate(estimator, seen, noise, *totals)
        for (family, _, prior_grids), total in zip(families, totals, strict=True):
            family.update(
                total.along_lines(total.observed), total.along_lines(total.expected), total.counts, prior_grids
            )


def _channel_views(grids: Grids, used: Tensor) -> tuple[Tensor, Tensor]:
    """The channel plus noise [B, A, S, K], and that noise's variance [B]."""
    sent = grids.sent_symbols()[:, None, :, used]
    seen = grids.y[..., used] / sent
    told = grids.noise_variance * power(sent).reciprocal().mean((1, 2, 3))
    return seen, reconciled(told, noise_floor(seen), LABELLED_TOLERANCE)


class _Totals:
    """The two sides of the likelihood's gradient for each member's covariance; at the maximum they are equal."""

    def __init__(self, steering: Tensor, members: int) -> None:
        self._steering = steering
        self.observed = steering.new_zeros(members, len(steering), len(steering))
        self.expected = torch.zeros_like(self.observed)
        self.counts = torch.zeros(members, device=steering.device)

    def along_lines(self, matrices: Tensor) -> Tensor:
        return ((matrices @ self._steering) * self._steering.conj()).real.sum(1).clamp(min=0)


def _accumulate(estimator: Estimator, seen: Tensor, noise: Tensor, delay: _Totals, doppler: _Totals) -> None:
    full = len(DATA_WORTH) - 1
    level = torch.full_like(noise, full, dtype=torch.long)
    gains = antenna_gains(seen, noise)
    posterior = estimator.estimate(seen, level, noise, gains, torch.full_like(level, 2))
    white, snr = seen * noise.rsqrt().view(-1, 1, 1, 1), (gains / noise[:, None])[..., None, None]
    for member in posterior.delay.unique().tolist():
        grids = posterior.delay == member
        chosen = posterior.doppler[grids]
        time_modes, time_values = (
            estimator.time_modes[full, chosen],
            estimator.time_values[full, chosen][:, None, :, None],
        )
        modes, values = estimator.frequency_modes[member], estimator.frequency_values[member]
        by_time = time_modes.mH[:, None] @ white[grids]  # [b, A, S, K]
        projected = by_time @ modes.conj()  # [b, A, S, R]
        inverse = 1 / (1 + snr[grids] * time_values * values)  # of the covariance, mode by mode

        weight = (snr[grids] * time_values)[:, :, :LEADING_MODES]
        explained = (projected * (1 - inverse))[:, :, :LEADING_MODES] @ modes.T
        rows = ((by_time[:, :, :LEADING_MODES] - explained) * weight.sqrt()).flatten(0, 2)
        delay.observed[member] += rows.T @ rows.conj()
        shrinking = (weight * (1 - inverse[:, :, :LEADING_MODES])).sum((0, 1, 2))
        delay.expected[member] += (
            weight.sum() * torch.eye(len(modes), device=modes.device) - (modes * shrinking) @ modes.mH
        )
        delay.counts[member] += len(chosen)

        weight = snr[grids] * values
        columns = (time_modes[:, None] @ (projected * inverse * weight.sqrt())).transpose(1, 2).flatten(2)
        doppler.observed.index_add_(0, chosen, columns @ columns.mH)
        doppler.expected.index_add_(0, chosen, (time_modes * (weight * inverse).sum((1, 3))[:, None]) @ time_modes.mH)
        doppler.counts += torch.bincount(chosen, minlength=len(doppler.counts))
