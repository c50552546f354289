"""IQ recordings of one or more antennas."""

import contextlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.errors import BadInput
from ..core.hashing import file_digest
from .arrays import SUFFIXES, Array, choose, open_arrays
from .sample_types import RAW_SUFFIXES
from .samples import NOT_IQ, Recording, file_bytes, interleaved
from .sigmf import SigmfFiles, is_sigmf

MOST_ANTENNAS = 64


def files_of(path: Path, variable: str | None = None) -> list[Path]:
    """The files that a recording consists of. What is wrong with them is said when it is opened."""
    with contextlib.suppress(BadInput):
        if is_sigmf(path) and ".sigmf-" in path.suffix:
            return SigmfFiles(path, variable).on_disk()
    return [path]


def has_sigmf_layout(path: Path, variable: str | None, *, with_annotations: bool) -> bool:
    """Whether headers, an offset, a named dataset or several recordings decide which samples are read."""
    if not is_sigmf(path):
        return False
    return _has_layout(path, variable, with_annotations, tuple(map(file_digest, files_of(path, variable))))


@lru_cache(maxsize=32)
def _has_layout(path: Path, variable: str | None, with_annotations: bool, content: tuple[str, ...]) -> bool:
    """Kept by `content`, since each point of a sweep asks, and a compressed archive is read through to answer."""
    with contextlib.suppress(BadInput):
        return not SigmfFiles(path, variable).is_plain(with_annotations=with_annotations)
    return False


def open_recording(
    path: Path, variable: str | None = None, sample_type: str | None = None, type_key: str = "sample_type"
) -> Recording:
    """`variable` picks one of several arrays or recordings. `sample_type` is for raw files, and set in `type_key`."""
    suffix = path.suffix.lower()
    if is_sigmf(path) or suffix in SUFFIXES:
        if sample_type:
            raise BadInput(f"{path}: this kind of file states its own sample type. Remove {type_key}.")
        if is_sigmf(path):
            return SigmfFiles(path, variable).open()
        return _from_array(choose(open_arrays(path), path, variable, "recording_variable"))
    if not (sample_type or suffix in RAW_SUFFIXES):
        kinds = ", ".join([".sigmf-meta", ".sigmf", *SUFFIXES])
        raise BadInput(f"{path}: this kind of file cannot be read. Use {kinds}, or for raw IQ set {type_key}.")
    return interleaved(file_bytes(path), sample_type or RAW_SUFFIXES[suffix], type_key)


def _from_array(array: Array) -> Recording:
    long_axes = [axis for axis, size in enumerate(array.shape) if size > MOST_ANTENNAS]
    if len(array.shape) > 2 or len(long_axes) != 1:
        raise BadInput(
            f"{array} has shape {list(array.shape)}, so its axes are ambiguous. Save one long axis of samples, "
            f"and at most one more of up to {MOST_ANTENNAS} antennas."
        )
    time_axis = long_axes[0]

    def read(start: int, count: int) -> np.ndarray:
        index = tuple(
            slice(start, start + count) if axis == time_axis else slice(None) for axis in range(len(array.shape))
        )
        return np.moveaxis(array.part(index), time_axis, 0).reshape(count, -1)

    first = read(0, 1)
    if not np.iscomplexobj(first):
        raise BadInput(f"{array}: {NOT_IQ}. If it holds I and Q apart, save I + 1j*Q.")
    return Recording(array.path, array.shape[time_axis], first.shape[1], read)
