"""Wiener filtering under the members of a MixturePrior that explain a grid best."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmark import power

from ._mixture_prior import MixturePrior

# What a data symbol may be worth against a pilot. The time modes are worked out beforehand for each of these.
DATA_WORTH = (0.0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
# Frequency modes weaker than this, against a mean of one, are left out.
WEAKEST_MODE = 1e-4
# The time modes that the delay profile is chosen from; the others hold little of the channel.
LEADING_MODES = 2
# A Doppler member is chosen only if, without noise, the known symbols would give this share of its channel.
LEAST_EXPLAINED = 2 / 3


@dataclass(frozen=True)
class Posterior:
    """Of B grids on their K used subcarriers."""

    channel: Tensor  # [B, A, S, K]
    error: Tensor  # [B, A, S, 1], the variance of its error
    delay: Tensor  # [B], the chosen members
    doppler: Tensor


class Estimator:
    """The prior's eigenmodes on one grid layout."""

    def __init__(self, prior: MixturePrior, used: Tensor, is_pilot: Tensor) -> None:
        self.used, self.is_pilot = used, is_pilot
        values, modes = torch.linalg.eigh(prior.delay.covariances(used))
        kept = values > WEAKEST_MODE
        self.frequency_modes = [each[:, keep].to(torch.complex64) for each, keep in zip(modes, kept, strict=True)]
        self.frequency_values = [each[keep].float() for each, keep in zip(values, kept, strict=True)]
        self._all_modes, self._all_values = (
            torch.cat(self.frequency_modes, 1).conj().resolve_conj(),
            torch.cat(self.frequency_values),
        )
        self._owner = torch.block_diag(*(torch.ones_like(each) for each in self.frequency_values)).T
        self._delay_odds = prior.delay.shares.detach().log()

        self.worth = torch.tensor(DATA_WORTH, device=used.device)
        self.roots = torch.where(is_pilot, 1, self.worth[:, None]).sqrt()  # [levels, S]
        over_time = prior.doppler.covariances(torch.arange(len(is_pilot), device=used.device))
        weighted = over_time * self.roots[:, None, None]  # [levels, members, S, S]
        values, modes = torch.linalg.eigh(self.roots[:, None, :, None] * weighted)
        self.time_values, self.time_modes = values.flip(-1).float().clamp(min=0), modes.flip(-1).to(torch.complex64)
        self._spreading = (weighted @ modes.flip(-1)).to(torch.complex64)
        # Pilots far apart fit a wide spectrum as well as a narrower one, but from the wide one's estimate, which is
        # next to zero between them, the data could never recover the channel.
        explained = (power(self._spreading) / (self.time_values[:, :, None] + WEAKEST_MODE)).sum(3).mean(2)
        self._doppler_odds = (prior.doppler.shares.detach() * (explained > LEAST_EXPLAINED)).log()  # [levels, members]

    def __deepcopy__(self, memo: dict[int, object]) -> "Estimator":
        return self  # nothing in it ever changes

    def estimate(self, seen: Tensor, level: Tensor, noise: Tensor, gains: Tensor, doppler: Tensor) -> Posterior:
        """`seen` [B, A, S, K] is the channel plus noise of variance `noise` [B], over DATA_WORTH[`level`] on data
        symbols. `gains` [B, A] is its mean power, and `doppler` [B] a first guess at the Doppler member."""
        snr = (gains / noise[:, None])[..., None, None]
        white = seen * (self.roots[level][:, None, :, None] * noise.rsqrt().view(-1, 1, 1, 1))
        leading = self.time_modes[level, doppler, :, :LEADING_MODES].mH[:, None] @ white
        strengths = snr * self.time_values[level, doppler, :LEADING_MODES][:, None, :, None] * self._all_values
        evidence = _evidence(power(leading @ self._all_modes), strengths).sum((1, 2)) @ self._owner
        delay = (evidence + self._delay_odds).argmax(1)

        channel, error, doppler = torch.empty_like(seen), torch.empty_like(seen.real[..., :1]), doppler.clone()
        for member in delay.unique().tolist():
            grids = (delay == member).nonzero()[:, 0]
            modes, prior = self.frequency_modes[member], snr[grids] * self.frequency_values[member]  # [b, A, 1, R]
            own_level, projected = level[grids], white[grids] @ modes.conj()
            doppler[grids] = self._choose_doppler(projected, prior, own_level)
            index = own_level, doppler[grids]
            weights = prior / (1 + prior * self.time_values[index][:, None, :, None])  # [b, A, S, R]
            spreading = self._spreading[index][:, None]
            channel[grids] = spreading @ (weights * (self.time_modes[index].mH[:, None] @ projected)) @ modes.T
            error[grids] = prior.sum(3, keepdim=True) - power(spreading) @ (weights * prior).sum(3, keepdim=True)
        noise = noise.view(-1, 1, 1, 1)
        return Posterior(channel * noise.sqrt(), error.clamp(min=0) * noise / len(self.used), delay, doppler)

    def _choose_doppler(self, projected: Tensor, prior: Tensor, level: Tensor) -> Tensor:
        """From the strongest frequency and time modes, which hold nearly all the evidence."""
        strongest, count = slice(-12, None), 5
        modes = self.time_modes[level, :, :, :count].mH.flatten(1, 2)  # [b, members x count, S]
        energy = power(modes[:, None] @ projected[..., strongest])
        strengths = prior[..., strongest] * self.time_values[level, :, :count].flatten(1)[:, None, :, None]
        evidence = _evidence(energy, strengths).sum((1, 3)).unflatten(1, (-1, count)).sum(2)
        return (evidence + self._doppler_odds[level]).argmax(1)


def _evidence(energy: Tensor, strength: Tensor) -> Tensor:
    """The log-likelihood of a mode's `energy` under a signal of that `strength`, against unit noise alone."""
    total = 1 + strength
    return energy * strength / total - total.log()
