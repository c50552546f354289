"""Calling a trained entry on test frames."""

import copy
import time

import numpy as np
import torch
from torch import Tensor

from ..access import Access
from ..entries.entry import Entry
from ..entries.loading import EntryError
from ..entries.seeding import seed_everything
from ..hashing import derive_seed
from ..tasks.batch import Batch
from ..tasks.link import Link
from .jobs import Counted


def scored_view(entry: Entry, frames: Batch, device: str) -> Batch:
    return frames.visible(Access(entry.access), testing=True).to(device)


def entry_llr(entry: Entry, visible: Batch, seed: int = 0) -> Tensor:
    """The entry runs as a copy, so nothing that it learns from these frames reaches the next."""
    entry, shape = copy.deepcopy(entry), (len(visible), visible.llrs_per_frame)
    seed_everything(derive_seed(seed, "entry"))
    entry._see_frames(visible)
    return _checked(entry._llr(visible), shape)


def _checked(result: object, shape: tuple[int, int]) -> Tensor:
    if not isinstance(result, Tensor | np.ndarray):
        raise EntryError(f"it returned {type(result).__name__}. Return a torch tensor or NumPy array of LLRs.")
    llr = result.detach() if isinstance(result, Tensor) else torch.from_numpy(result.copy())
    if llr.shape != shape:
        raise EntryError(f"it returned shape {list(llr.shape)}. Return {list(shape)}: a row of LLRs for each frame.")
    if llr.is_complex():
        raise EntryError("it returned complex numbers. Return real LLRs.")
    if llr.sum().isnan() and llr.isnan().any():
        raise EntryError(f"{int(llr.isnan().sum())} of its LLRs are NaN. Look for 0/0, log(0) or inf - inf.")
    return llr


def count_errors(
    entry: Entry, link: Link, drawn: object, snr_db: float, frames: int, seed: int, device: str
) -> Counted:
    started = time.perf_counter()
    visible = scored_view(entry, link.observe(drawn, torch.full((frames,), snr_db)), device)
    llr = entry_llr(entry, visible, seed)
    return Counted(link.count_errors(drawn, llr).numpy().astype(np.int64), time.perf_counter() - started)


def wrong_share(llr: Tensor, bits: Tensor) -> Tensor:
    """[frames]: the share of LLRs that point away from the sent bit."""
    return ((llr > 0) != bits.bool()).double().mean(1)


def beats_chance(wrong: Tensor) -> bool:
    """Whether a `wrong_share` is clearly under one half."""
    doubt = 3 * float(wrong.std()) / len(wrong) ** 0.5 if len(wrong) > 1 else 0.4
    return float(wrong.mean()) < 0.5 - max(0.05, doubt)
