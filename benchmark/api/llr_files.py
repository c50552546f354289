"""Counts the errors of LLRs that were made outside Python, and refuses files that are not what they should be."""

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..core.access import Access
from ..core.errors import BadInput
from ..core.hashing import Stream
from ..evaluation.scoring import beats_chance, wrong_share
from ..formats.arrays import SUFFIXES, Array, choose, open_arrays
from ..scenario.scenario import Condition, Scenario
from ..store.records import Point
from ..store.tally import Tally

# Fewer LLRs than this can all have one sign, or equal those of another file, by chance.
FEWEST_JUDGED = 32
SURE_LLR = 20.0


@dataclass(frozen=True)
class _Counted:
    file: Path
    condition: Condition
    point: Point
    llr_digest: bytes
    signal_digest: bytes
    """Of the first frames' received signal. Points that differ in their budget alone share it."""
    is_hard: bool
    """Whether the LLRs are decisions, of one magnitude."""
    count: int
    wrong: float
    """The share of LLRs that point away from the sent bit."""

    @property
    def is_chance(self) -> bool:
        """Whether tossing a coin would do as well, within three standard deviations."""
        return self.count >= FEWEST_JUDGED and self.wrong > 0.5 - 1.5 / self.count**0.5


def llr_file(folder: Path, number: int) -> Path:
    """The file with the LLRs of an export's test file of this number."""
    found = [file for suffix in SUFFIXES if (file := folder / f"llr_{number:02}{suffix}").is_file()]
    if len(found) != 1:
        raise BadInput(
            f"{folder}: it has {len(found)} files llr_{number:02}.mat, .npz or .npy. Save one, with the LLRs "
            f"of test_{number:02}."
        )
    return found[0]


def count_llr_files(scenario: Scenario, files: list[Path], seed: int, frames: int) -> list[Point]:
    """A point for each of the scenario's conditions, from its file of LLRs for `frames` test frames."""
    pairs = zip(scenario.conditions, files, strict=True)
    counted = [_count(scenario, condition, file, Stream(seed, "target", "test"), frames) for condition, file in pairs]
    _refuse_copies(counted)
    _refuse_unrelated(counted, rising_snr=scenario.axis_is_snr)
    return [each.point for each in counted]


def _count(scenario: Scenario, condition: Condition, file: Path, stream: Stream, frames: int) -> _Counted:
    domain = condition.target.domain
    link = scenario.task.link(domain)
    first = link.sample(stream, 0, (domain.snr, domain.snr)).visible(Access.NONE, testing=True)
    array = choose(open_arrays(file), file, None, "the file: call it llr", "llr")
    values = _read(array, (frames, *first.llr_shape[1:]))
    are_bits = values.size >= FEWEST_JUDGED and values.min() >= 0
    errors, wrong = [], []
    for index, llr in enumerate(torch.from_numpy(values).split(link.batch_size)):
        drawn = link.draw(stream, index)
        errors.append(link.count_errors(drawn, llr))
        # Zeros and ones will do where only the sign counts, but a decoder takes a zero for an erasure.
        if are_bits and not torch.equal(errors[-1], link.count_errors(drawn, SURE_LLR * (2 * llr - 1))):
            raise BadInput(f"{array} holds bits, and the decoder needs LLRs. Save log P(1)/P(0) for each bit.")
        sent = link.observe(drawn, torch.zeros(len(llr)))
        wrong.append(wrong_share(llr, vars(sent)[sent.answer]))
    shares = torch.cat(wrong)
    if beats_chance(1 - shares):
        raise BadInput(
            f"{array}: {shares.mean():.0%} of its LLRs have the wrong sign. Negate them: here an "
            "LLR is log P(1)/P(0), and MATLAB's is the opposite."
        )
    signals = [value for value in vars(first).values() if isinstance(value, Tensor) and value.is_complex()]
    return _Counted(
        file=file,
        condition=condition,
        point=Point(x=condition.x, layout=link.layout(), errors=Tally.of(torch.cat(errors).numpy()).to_lines()),
        llr_digest=hashlib.sha256(values.tobytes()).digest(),
        signal_digest=hashlib.sha256(b"".join(signal.numpy().tobytes() for signal in signals)).digest(),
        is_hard=bool(np.isin(np.abs(values), (0, np.abs(values).max())).all()),
        count=values.size,
        wrong=float(shares.mean()),
    )


def _read(array: Array, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise BadInput(f"{array} is {list(array.shape)}. Save {list(shape)}: a row of LLRs for each frame.")
    values = array.part((slice(None),) * len(shape))
    if np.iscomplexobj(values) or np.isnan(values).any():
        raise BadInput(f"{array} holds complex numbers or NaN. Save real LLRs.")
    low, high = float(values.min()), float(values.max())
    if values.size >= FEWEST_JUDGED and not low < 0 < high and not np.isin(values, (0, 1)).all():
        raise BadInput(
            f"{array} runs from {low:.3g} to {high:.3g}, like probabilities or their logarithms, and LLRs have both "
            "signs. From p = P(1), save log(p / (1 - p))."
        )
    return values.astype(np.float64)


def _refuse_copies(counted: list[_Counted]) -> None:
    """Different signals give different LLRs. Decisions may agree at some points, such as those without errors."""
    for llr_digest in dict.fromkeys(each.llr_digest for each in counted):
        same = [each for each in counted if each.llr_digest == llr_digest]
        may_agree = same[0].count < FEWEST_JUDGED or (same[0].is_hard and len(same) < len(counted))
        if len({each.signal_digest for each in same}) > 1 and not may_agree:
            raise BadInput(
                f"{same[0].file.parent}: {', '.join(each.file.name for each in same)} hold identical LLRs, though "
                "their test files differ. Compute each from its own test file, and save soft values."
            )


def _refuse_unrelated(counted: list[_Counted], *, rising_snr: bool) -> None:
    """Chance is an honest result at a low SNR, but neither at every point nor above an SNR that did far better."""
    unrelated = counted if all(each.is_chance for each in counted) else []
    for lower, higher in itertools.combinations(counted, 2) if rising_snr else ():
        did_better = lower.wrong < 0.45 - 3 / lower.count**0.5
        if lower.condition.curve == higher.condition.curve and did_better and higher.is_chance:
            unrelated = [higher]
            break
    if unrelated:
        raise BadInput(
            f"{unrelated[-1].file}: its LLRs say nothing of the sent bits ({unrelated[-1].wrong:.0%} are wrong), as if "
            "they were of another export or in another order. Compute them from this folder's test files, a row for "
            "each frame."
        )
