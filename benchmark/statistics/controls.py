"""Corrects a curve that stopped early for how easy its frames were.

A longer row, the control, shows that: it has met the same frames and further ones. This is the regression estimator
of double sampling (Cochran, "Sampling Techniques").
"""

import numpy as np

from .resampling import HIGHEST_RATE, LOWEST_RATE, is_sparse, resample
from .samples import Counts, Floats


def stopped_early(curve: list[Counts], full: list[Counts]) -> bool:
    """Whether a lower frame limit, and not its errors, ended `curve` before `full`."""
    if max(counts.frames for counts in curve) >= max(counts.frames for counts in full):
        return False
    return any(a.frames < b.frames and 2 * len(a.failed) < len(b.failed) for a, b in zip(curve, full, strict=True))


def unlikeness(curve: list[Counts], control: list[Counts]) -> float:
    """The sum over points of |a - b|^2 / (|a|^2 + |b|^2), for the two rows' rates in each frame of `curve`.

    It is zero only for the same errors. A point at which the control has fewer frames counts as one, the most.
    """
    total = 0.0
    for own, other in zip(curve, control, strict=True):
        if other.frames < own.frames:
            total += 1
            continue
        a, b = own.frame_rates, other.frame_rates[: own.frames]
        total += np.square(a - b).sum() / max(a @ a + b @ b, LOWEST_RATE)
    return total


def corrected(curve: list[Counts], control: list[Counts], control_rates: Floats, falling: bool) -> Floats:
    """`resample(curve)` + slope x (the control's rates on all its frames - its rates on the frames of `curve`).

    Rates are [points, 1 + replicates]. A row that makes the control's errors gets the control's rates, so stopping
    early gains it nothing. At a sparse point the likeness may be luck, so there a rate is only ever raised, and its
    interval is not narrowed.
    """
    shared = [other.first(own.frames) for own, other in zip(curve, control, strict=True)]
    rates, excess = resample(curve, falling), control_rates - resample(shared, falling)
    for index, (own, same_frames) in enumerate(zip(curve, shared, strict=True)):
        if same_frames.frames == own.frames:
            shift = _slope(own, same_frames) * excess[index]
            rates[index] += max(shift[0], 0) if is_sparse(own) or is_sparse(same_frames) else shift
    return rates.clip(LOWEST_RATE, HIGHEST_RATE)


def _slope(own: Counts, control: Counts) -> float:
    """The regression slope Cov(a, b) / Var(b) over the frames, at most the ratio of the rates, so none turns negative.

    A slope of at least min(1, ratio) keeps the two rows in the order that they have on these frames, so a lower one is
    raised to that. Where it would have to double, the rows are so unlike that raising it would only add noise.
    """
    if not control.rate:
        return 1.0
    a, b, ratio = own.frame_rates, control.frame_rates, own.rate / control.rate
    regression = float(np.mean(a * (b - b.mean())) / b.var()) if np.ptp(b) else 1.0
    order_keeping = min(1, ratio)
    lowest = order_keeping if 2 * regression >= order_keeping else 0
    return min(max(regression, lowest), ratio)
