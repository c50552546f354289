"""IQ recordings of one or more antennas."""

import tarfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import BadInput
from .arrays import SUFFIXES, Array, choose, mapped, open_arrays, readable

MOST_ANTENNAS = 64
RAW_SUFFIXES = (".cfile", ".cf32", ".fc32", ".c64", ".iq", ".bin", ".dat", ".raw", "")
NOT_IQ = "it is real-valued, and a detector needs complex IQ samples"


@dataclass(frozen=True)
class Recording:
    path: Path
    length: int
    antennas: int
    read: Callable[[int, int], np.ndarray]
    """(first sample, count) to [count, antennas] complex."""
    annotations: list[dict[str, Any]] = field(default_factory=list)


def is_sigmf(path: Path) -> bool:
    return ".sigmf" in path.name.lower()


def files_of(path: Path) -> list[Path]:
    """A SigMF recording may be a pair of files."""
    if path.suffix in (".sigmf-meta", ".sigmf-data"):
        return [path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data")]
    return [path]


def open_recording(path: Path, variable: str | None = None) -> Recording:
    if is_sigmf(path):
        return _sigmf(path)
    if path.suffix.lower() in RAW_SUFFIXES:
        length, spare = divmod(path.stat().st_size, 8)
        if spare or not length:
            raise BadInput(f"{path}: it is truncated, or not complex64: a sample takes 8 bytes. Save or copy it again.")
        return _from_array(Array(path, "", (length,), partial(mapped, path, "<c8", (length,), 0, "C")))
    if path.suffix.lower() not in SUFFIXES:
        kinds = ", ".join([".sigmf-meta", ".sigmf", *SUFFIXES])
        raise BadInput(f"{path}: this kind of file cannot be read. Use {kinds}, or .cfile for raw complex64.")
    return _from_array(choose(open_arrays(path), path, variable, "recording_variable"))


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


def _sigmf(path: Path) -> Recording:
    try:
        import jsonschema
        import sigmf
    except ImportError:
        raise BadInput(f"{path}: reading SigMF needs the sigmf package. Run: pip install sigmf") from None
    with readable(path), warnings.catch_warnings():
        warnings.filterwarnings("error", "Data source")  # that it ends early, or within a sample
        try:
            file = sigmf.fromfile(str(path))
        except sigmf.error.SigMFError as error:
            problem = "its data does not match the checksum in its metadata" if "hash" in str(error) else error
            raise BadInput(f"{path}: {problem}. Save or copy it again.") from None
        except (UserWarning, tarfile.TarError, jsonschema.ValidationError) as error:
            raise ValueError(str(error).splitlines()[0]) from None
    if not file.is_complex_data:
        raise BadInput(f"{path}: {NOT_IQ}. Its core:datatype must start with c.")

    def read(start: int, count: int) -> np.ndarray:
        return file.read_samples(start, count).reshape(count, -1)

    return Recording(path, file.sample_count, file.num_channels, read, file.get_annotations())
