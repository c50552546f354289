"""Whether labels describe their recording.

A fit is the share of the bits' variance that a linear function of the symbols' features explains (R squared). Labels
are refused only on evidence against them: they fit far better elsewhere, or the recording clearly carries other bits.
Noise gives no such evidence, so a noisy recording is scored.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..core.errors import BadInput
from .labels import Label
from .samples import Recording

FEWEST_BITS, MOST_ANTENNAS = 10, 4
# Every frame is fitted, and this many of the worst are searched for a better place.
SEARCHED_FRAMES = 32
GOOD_FIT, CLEAR_GAIN = 0.9, 0.25
CERTAIN, LIKELY = 1e-10, 1e-3  # p-values
FARTHEST_SYMBOLS = 16
# (shift, drift over the frame), in symbols.
MOVES = [
    *((shift / 2, 0.0) for shift in range(-2 * FARTHEST_SYMBOLS, 2 * FARTHEST_SYMBOLS + 1)),
    *((0.0, sign * drift) for drift in (0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8) for sign in (-1, 1)),
]
RESCALINGS = (1 / 4, 1 / 2, 2, 4)
UNPROVEN = (
    "The labels cannot be confirmed: the recording shows no trace of their bits. Either the tag is too weak to be "
    "detected, or the labels do not fit the recording, and then these results mean nothing."
)


class Fit(NamedTuple):
    """How well features predict bits."""

    share: float
    """R squared, adjusted so that chance gives 0."""
    p_value: float


@dataclass(frozen=True)
class _Frame:
    """A label with running sums of the samples around it, from which the features of any window follow."""

    label: Label
    first: int
    sums: np.ndarray  # [samples + 1, 2, 2 * antennas]
    symbols: np.ndarray  # [known bits], their places in the frame
    bits: np.ndarray  # [known bits]

    @classmethod
    def of(cls, recording: Recording, label: Label, margin_symbols: int = 0) -> "_Frame":
        characters = np.frombuffer(label.bits.encode(), np.uint8)
        symbols = np.flatnonzero(characters != ord("?"))
        margin = round(margin_symbols * label.samples_per_symbol)
        first, end = max(0, label.start - margin), min(recording.length, label.start + label.length + margin)
        antennas = min(MOST_ANTENNAS, max(1, len(symbols) // 12))  # so that there are more symbols than features
        samples = recording.read(first, end - first)[:, :antennas].astype(complex)
        samples[~np.isfinite(samples)] = 0
        samples /= np.abs(samples).max() or 1
        strongest = samples @ np.linalg.eigh(samples.T @ samples.conj())[1][:, -1].conj()
        # A tag moves the mean of a carrier, and the power and direction of a modulated source.
        sums = np.zeros((len(samples) + 1, 2, samples.shape[1]), complex)
        sums[1:, 0] = samples
        np.multiply(samples, strongest.conj()[:, None], out=sums[1:, 1])
        np.cumsum(sums, 0, out=sums)
        return cls(label, first, sums.view(float), symbols, characters[symbols] - float(ord("0")))

    def features(self, shift: float = 0, drift: float = 0, part: tuple[float, float] = (0, 1)) -> np.ndarray:
        """[known bits, 2, 2 * antennas]: the means over a `part` of each symbol."""
        places = shift + (self.symbols[:, None] + part) * (1 + drift / len(self.label.bits))
        edges = np.rint(self.label.start - self.first + places * self.label.samples_per_symbol).astype(int)
        low, high = edges.clip(0, len(self.sums) - 1).T
        means = (self.sums[high] - self.sums[low]) / (high - low).clip(1)[:, None, None]
        return means - means.mean(0)

    def fit(self, shift: float = 0, drift: float = 0, skip: int = 0) -> Fit:
        return _fit(self.features(shift, drift)[skip:], self.bits[skip:])


def check_fit(recording: Recording, labels: list[Label], pilots: int) -> tuple[str, ...]:
    """Refuse labels that do not fit. Returns a note for the board where the recording cannot confirm them either."""
    labels = [label for label in labels if len(label.bits) - label.bits.count("?") >= FEWEST_BITS]
    if not labels:
        return ()
    fits, data_fits = [], []
    for label in labels:
        frame = _Frame.of(recording, label)
        fits.append(frame.fit())
        data_fits.append(frame.fit(skip=pilots))
    worst = sorted(range(len(labels)), key=lambda index: fits[index].share)[:SEARCHED_FRAMES]
    suspects = [labels[index] for index in sorted(worst) if fits[index].share < GOOD_FIT]
    _search(recording, suspects, is_sample=2 * len(suspects) >= min(len(labels), SEARCHED_FRAMES))
    # Pilots are the same in any frame, and so confirm nothing.
    if _pooled(data_fits).p_value < LIKELY or not suspects:
        return ()
    whose = f"the labels from {labels[0].where} on"
    for factor in RESCALINGS:
        rescaled = [
            replace(label, start=round(label.start * factor), samples_per_symbol=label.samples_per_symbol * factor)
            for label in suspects
        ]
        inside = [label for label in rescaled if label.window and label.start + label.length <= recording.length]
        found = _pooled([_Frame.of(recording, label).fit() for label in inside])
        if _is_far_better(found, _pooled(fits), suspects[0]):
            raise _misfit(recording, whose, f"they fit at {factor:g} times their start_sample and samples_per_symbol")
    symbols = sum(len(label.bits) - pilots for label in suspects if "?" not in label.bits)
    if symbols < 100:
        return ()
    if _keying(_Frame.of(recording, label) for label in suspects if "?" not in label.bits) > max(0.2, 5 / symbols**0.5):
        raise _misfit(recording, whose, "its level changes from symbol to symbol, but not with their bits")
    return (UNPROVEN + f" Check {recording.type_key} too." * bool(recording.type_key),)


def _search(recording: Recording, suspects: list[Label], *, is_sample: bool) -> None:
    """Look for a better place, for each frame, and for all together if they are a fair sample of the labels."""
    tables, own = [], MOVES.index((0, 0))
    for label in suspects:
        frame = _Frame.of(recording, label, FARTHEST_SYMBOLS)
        # Few changes of level could be met by the edge of a burst.
        if np.count_nonzero(np.diff(frame.bits)) >= 5:
            tables.append([frame.fit(*move) for move in MOVES])
            _refuse_if_moved(recording, label, tables[-1], own)
        if _carries_other_bits(frame):
            raise _misfit(recording, f"the label of {label.where}", "that frame clearly carries other bits")
    if is_sample and len(tables) > 1:
        _refuse_if_moved(recording, suspects[0], [_pooled(list(fits)) for fits in zip(*tables, strict=True)], own)


def _refuse_if_moved(recording: Recording, label: Label, fits: list[Fit], own: int) -> None:
    best = max(range(len(MOVES)), key=lambda index: fits[index].share)
    shift, drift = MOVES[best]
    # A timing error of a part of a symbol is the detector's to bear, while most of the fit is left.
    if not _is_far_better(fits[best], fits[own], label) or (abs(shift + drift) < 1 and fits[own].share > 0.45):
        return
    rate = label.samples_per_symbol
    if drift:
        problem = f"the bits fit at about {rate * (1 + drift / len(label.bits)):.4g} samples per symbol, not {rate:g}"
    else:
        problem = f"the bits fit about {abs(shift) * rate:.0f} samples {'later' if shift > 0 else 'earlier'}"
        problem += ", as when a spreadsheet has dropped their leading zeros" * (shift >= 1 and label.bits[0] == "1")
    raise _misfit(recording, f"the label of {label.where}", problem)


def _misfit(recording: Recording, whose: str, problem: str) -> BadInput:
    also = f", and {recording.type_key}" if recording.type_key else ""
    return BadInput(
        f"{recording.path}: the labels do not fit this recording. For {whose}, {problem}. "
        f"Check start_sample, samples_per_symbol and bits{also}."
    )


def _is_far_better(other: Fit, own: Fit, label: Label) -> bool:
    """In a short frame, chance and the repeating pilots account for more of a gain."""
    gain = CLEAR_GAIN + 2 / len(label.bits)
    return other.p_value <= CERTAIN * own.p_value and other.share > own.share + gain


def _fit(features: np.ndarray, bits: np.ndarray) -> Fit:
    """The regression of `bits` [symbols] on `features` [symbols, ...], with its F-test."""
    if len(bits) < 4 or np.ptp(bits) == 0:
        return Fit(0.0, 1.0)
    features, bits = features.reshape(len(bits), -1), bits - bits.mean()
    directions, sizes, _ = np.linalg.svd(features - features.mean(0), full_matrices=False)
    directions = directions[:, sizes > 1e-7 * sizes[0] + 1e-12]
    used, free = directions.shape[1], len(bits) - 1 - directions.shape[1]
    if not used or free < 2:
        return Fit(0.0, 1.0)
    left = float(np.clip(1 - np.square(bits @ directions).sum() / (bits @ bits), 1e-12, 1))
    return Fit(1 - left * (len(bits) - 1) / free, float(special.betainc(free / 2, used / 2, left)))


def _pooled(fits: list[Fit]) -> Fit:
    """The mean share, and Fisher's combination of the p-values."""
    if not fits:
        return Fit(0.0, 1.0)
    shares, p_values = np.array(fits).T
    return Fit(float(shares.mean()), float(special.gammaincc(len(fits), -np.log(p_values.clip(1e-300)).sum())))


def _main_axis(features: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(features.T @ features)[1][:, -1]


def _carries_other_bits(frame: _Frame) -> bool:
    """Whether the symbols switch between two clear levels that are not the bits, nor hide a weaker tag that is."""
    features, count = frame.features(), len(frame.bits)
    for group in features.swapaxes(0, 1):
        values = group @ _main_axis(group)
        levels = (values > np.quantile(values, [0.1, 0.9]).mean()).astype(float)
        is_keyed = np.count_nonzero(np.diff(levels)) >= max(12, count / 5) and _fit(values, levels).share > 0.93
        if is_keyed and _fit(np.c_[features.reshape(count, -1), levels], frame.bits).share < 0.3:
            return True
    return False


def _keying(frames: Iterable[_Frame]) -> float:
    """The correlation between two interleaved halves of a symbol, beyond that with later symbols.

    A level that holds for a symbol gives one, wherever its edges lie. A drift or a tone reaches later symbols too.
    Noise that is not white could give one as well, so then the result is 0.
    """
    correlations, turns = [], []
    for frame in frames:
        steps = np.diff(frame.sums[:, 0, 0], 2)
        turns.append(np.mean(steps[1:] * steps[:-1] <= 0))  # 2/3 in white noise, and less in a narrower band
        quarters = np.stack([frame.features(part=(start / 4, (start + 1) / 4)) for start in range(4)])
        groups = np.moveaxis(quarters[:2] + quarters[2:], 2, 0)  # [2 groups, 2 halves, symbols, features]
        if frame.label.window >= 4:
            correlations.append([_correlations(halves @ _main_axis(halves[0])) for halves in groups])
    if not correlations or np.mean(turns) < 0.63:
        return 0.0
    return max(float(group[0] - np.abs(group[1:]).max()) for group in np.mean(correlations, 0))


def _correlations(halves: np.ndarray) -> list[float]:
    """Of `halves` [2, symbols], within a symbol and 2 to 6 symbols apart."""
    halves = halves.clip(*np.quantile(halves, [0.1, 0.9]))  # so that a burst of a few symbols is no keying
    first, second = halves - halves.mean(1, keepdims=True)
    scale = np.linalg.norm(first) * np.linalg.norm(second) + 1e-6
    return [float(first[lag:] @ second[: len(second) - lag] / scale) for lag in (0, 2, 3, 4, 5, 6)]
