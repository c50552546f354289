"""Measured or ray-traced channels, put on a resource grid's subcarriers."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import BadInput
from .arrays import Array, choose, open_arrays

USUAL_AXES = {
    2: ("snapshot", "subcarrier"),
    3: ("snapshot", "antenna", "subcarrier"),
    4: ("snapshot", "antenna", "symbol", "subcarrier"),
}
NAME_AXES = 'Name each axis once, as in channel_axes = ["snapshot", "antenna", "subcarrier"].'
MOST_ANTENNAS = 64
MOST_ELEMENTS = 2**27


class Channels(NamedTuple):
    """The snapshots of a file. Each has its own arbitrary scale, and one without coverage is all zeros."""

    responses: np.ndarray
    """[snapshots, antennas, 1 or symbols, used subcarriers]."""
    remark: str
    """How Sionna's axes were read, where there was a choice."""


def read_channels(
    path: Path,
    variable: str | None,
    axes: tuple[str, ...] | None,
    frequencies: np.ndarray,
    used: list[int],
    symbols: int,
) -> Channels:
    """For a grid of `symbols` symbols whose subcarriers lie at `frequencies`, of which those at `used` are used."""
    arrays = open_arrays(path)
    if _has_paths(arrays, variable):
        array = arrays["a"]
        responses, remark = _from_paths(array, arrays["tau"], frequencies[used], symbols)
    else:
        known = arrays.pop("frequencies_hz", None)
        array = choose(arrays, path, variable, "channel_variable", "h")
        values, remark = _complex(array), ""
        if values.ndim in (6, 7) and axes is None:
            values, remark = _one_link(array, values if values.ndim == 7 else values[None])
        else:
            values = _in_order(array, values, axes)
            if axes is None:
                counts = {math.prod(known.shape)} if known else {len(frequencies), len(used)}
                _refuse_transposed(array, values, counts, symbols)
        responses = _on_grid(array, _near_one(values), known, frequencies, used)
    if 1 < responses.shape[2] < symbols:
        raise BadInput(
            f"{array} has {responses.shape[2]} time steps, which do not cover {symbols} symbols. Give 1 or {symbols}."
        )
    return Channels(responses[:, :, :symbols].astype(np.complex64), remark)


def is_off_centre(path: Path, variable: str | None, wanted: np.ndarray) -> bool:
    """Whether the file has radio frequencies, and the carrier for the subcarriers `wanted` is not at their middle."""
    with contextlib.suppress(BadInput):
        arrays = open_arrays(path)
        if "frequencies_hz" in arrays and not _has_paths(arrays, variable):
            measured = np.unique(arrays["frequencies_hz"].whole().real.astype(float))
            return len(measured) > 1 and _carrier(measured, wanted) not in (0, (measured[0] + measured[-1]) / 2)
    return False


def _has_paths(arrays: dict[str, Array], variable: str | None) -> bool:
    return variable is None and "h" not in arrays and {"a", "tau"} <= set(arrays)


def _complex(array: Array) -> np.ndarray:
    if 0 in array.shape:
        raise BadInput(f"{array} has shape {list(array.shape)}, and so holds nothing. Save some channels with paths.")
    values = array.whole()
    if not np.iscomplexobj(values):
        raise BadInput(f"{array} is real-valued, and a channel needs its phases. Save complex values.")
    return values


def _near_one(values: np.ndarray) -> np.ndarray:
    """Each snapshot times the power of two that brings it into single precision's range, which changes no digit."""
    peaks = np.maximum(np.abs(values.real), np.abs(values.imag)).max(tuple(range(1, values.ndim)), keepdims=True)
    exponents, scaled = np.frexp(peaks)[1], np.empty_like(values)
    scaled.real, scaled.imag = np.ldexp(values.real, -exponents), np.ldexp(values.imag, -exponents)
    return scaled


def _one_link(array: Array, values: np.ndarray) -> tuple[np.ndarray, str]:
    """[snapshots, antennas, ...] from Sionna's [batch, receivers, their antennas, transmitters, their antennas, ...].

    Snapshots lie on the batch axis or at either end. The array is at the end that has several antennas, since a
    channel is reciprocal; where both have, it is at the end that stays in place.
    """
    batch, receivers, receive_antennas, transmitters, transmit_antennas = values.shape[:5]
    if sorted((batch, receivers, transmitters))[1] > 1:
        raise BadInput(
            f"{array} has shape {list(array.shape)}, with several links in each snapshot. Keep one transmitter for "
            "many receivers, or one receiver for many transmitters, or one of each in a batch."
        )
    at_transmitter = transmit_antennas > 1 and (receive_antennas == 1 or receivers > 1)
    link = values[:, :, 0] if at_transmitter else values[:, :, :, :, 0].swapaxes(2, 3)
    ends = ("transmitter", "receiver") if at_transmitter else ("receiver", "transmitter")
    remark = f"The antennas are the {ends[0]}'s, and each {ends[1]} has only its first one."
    return link.reshape(-1, *link.shape[3:]), remark if min(receive_antennas, transmit_antennas) > 1 else ""


def _refuse_transposed(array: Array, values: np.ndarray, counts: set[int], symbols: int) -> None:
    """Where an axis has the length of another and changes as smoothly, the usual order would be a guess."""
    snapshots, antennas, steps, _ = values.shape
    if snapshots in counts and _smoothness(values[:, 0, 0].T) > 0.5:
        other = "first axis may be the subcarriers"
    elif antennas == symbols and steps == 1 and _smoothness(values[:, :, 0, 0]) > 0.95:
        other = "second axis may be the symbols"
    else:
        return
    raise BadInput(f"{array} has shape {list(array.shape)}, and its {other}. {NAME_AXES}")


def _smoothness(rows: np.ndarray) -> float:
    """The mean correlation of neighbours along the last axis of `rows` [rows, values]."""
    rows = _near_one(rows)
    powers = np.square(np.abs(rows)).sum(1)
    products = np.abs((rows[:, 1:] * rows[:, :-1].conj()).sum(1)) / (1 - 1 / rows.shape[1])
    return float(np.mean(products[powers > 0] / powers[powers > 0])) if powers.any() else 0.0


def _in_order(array: Array, values: np.ndarray, axes: tuple[str, ...] | None) -> np.ndarray:
    names = axes or USUAL_AXES.get(values.ndim, ())
    sizes = dict(zip(names, values.shape, strict=False))
    implausible = axes is None and sizes.get("antenna", 1) > min(MOST_ANTENNAS, *values.shape[:1], values.shape[-1])
    if len(sizes) != values.ndim or len(names) != values.ndim or not set(USUAL_AXES[2]) <= set(names) or implausible:
        raise BadInput(f"{array} has shape {list(values.shape)}, so its axes are ambiguous. {NAME_AXES}")
    ordered = values.transpose([names.index(name) for name in USUAL_AXES[4] if name in names])
    return ordered.reshape([sizes.get(name, 1) for name in USUAL_AXES[4]])


def _on_grid(
    array: Array, values: np.ndarray, known: Array | None, frequencies: np.ndarray, used: list[int]
) -> np.ndarray:
    count = values.shape[-1]
    if known is None:
        if count not in (len(frequencies), len(used)):
            raise BadInput(
                f"{array} has {count} subcarriers, and the grid has {len(frequencies)}, of which {len(used)} are used. "
                "Match subcarriers and guard_carriers, add frequencies_hz to the file, or set channel_axes."
            )
        return values if count == len(used) else values[..., used]
    measured = known.whole().ravel().astype(float)
    if len(measured) != count or len(set(measured)) != count or count < 2:
        raise BadInput(
            f"{known} must list {count} different frequencies, one for each subcarrier of '{array.name}'. If "
            "that is another axis, set channel_axes."
        )
    order = np.argsort(measured)
    wanted, spacing = frequencies[used], frequencies[1] - frequencies[0]
    measured = measured[order] - _carrier(measured[order], wanted)
    above = np.searchsorted(measured, wanted).clip(1, count - 1)
    gap = measured[above] - measured[above - 1]
    share = (wanted - measured[above - 1]) / gap
    matches = np.minimum(np.abs(share), np.abs(1 - share)) * gap < 0.01 * spacing
    covered = matches | ((share >= 0) & (share <= 1) & (gap < 1.01 * spacing))
    if not covered.all():
        raise BadInput(
            f"{array} does not cover the grid's subcarrier at {wanted[~covered][0] / 1e3:g} kHz: it spans "
            f"{measured[0] / 1e3:g} "
            f"to {measured[-1] / 1e3:g} kHz in steps of {np.median(np.diff(measured)) / 1e3:g}. "
            "Match subcarriers, guard_carriers and subcarrier_spacing_khz."
        )
    share = share.astype(np.float32)
    return values[..., order[above - 1]] * (1 - share) + values[..., order[above]] * share


def _carrier(measured: np.ndarray, wanted: np.ndarray) -> float:
    """The carrier among the rising frequencies `measured`, which is 0 where they are offsets from it.

    It is at their middle, unless only another place puts the subcarriers `wanted` on them: half a step higher, as in
    an FFT of even size, or where the lowest of both meet, as in a list of the used subcarriers alone.
    """
    if measured[0] <= np.ptp(measured):
        return 0.0
    middle, step = (measured[0] + measured[-1]) / 2, np.median(np.diff(measured))
    lowest_meet = [measured[0] - wanted[0]] if abs(np.ptp(measured) - np.ptp(wanted)) < step / 2 else []
    for carrier in (middle, middle + step / 2, *lowest_meet):
        nearest = np.searchsorted(measured, carrier + wanted - step / 2).clip(max=len(measured) - 1)
        if np.abs(measured[nearest] - carrier - wanted).max() < step / 5:
            return float(carrier)
    return float(middle)


def _from_paths(gains: Array, delays: Array, frequencies: np.ndarray, symbols: int) -> tuple[np.ndarray, str]:
    a, tau = _with_sionna_axes(gains, delays)
    if tau.max() > 1e-3:  # Sionna gives -1 for a path that does not exist
        raise BadInput(f"{delays} reaches {tau.max():g}, which is no path's delay in seconds. Convert it to seconds.")
    is_shared = tau.shape[2] == tau.shape[4] == 1
    tau, _ = _one_link(gains, np.broadcast_to(tau, a.shape[:6]))
    a, remark = _one_link(gains, a[..., :symbols])
    if a.size // a.shape[2] * len(frequencies) > MOST_ELEMENTS:
        raise BadInput(f"{gains} would take over 1 GiB on this grid. Keep fewer snapshots.")
    responses = [
        (one.swapaxes(1, 2) @ np.exp(-2j * np.pi * (late[..., None] * frequencies))).astype(np.complex64)
        for one, late in zip(_near_one(a), tau[:, 0] if is_shared else tau, strict=True)
    ]
    return np.stack(responses), remark


def _with_sionna_axes(gains: Array, delays: Array) -> tuple[np.ndarray, np.ndarray]:
    """Gains [batch, receivers, antennas, transmitters, antennas, paths, time], and delays that broadcast to one time.

    MATLAB drops last axes of length one, so only the delays tell ray tracing's six axes from a batch without time.
    """
    a, tau = _complex(gains), delays.whole()
    shape = a.shape
    if a.ndim in (3, 4):
        shape = (shape[0], 1, shape[1], 1, 1, *shape[2:])
    elif a.ndim == 5 or (a.ndim == 6 and tau.shape in (shape[:5:2], shape[:5])):
        shape = (1, *shape)
    if len(shape) in (6, 7) and not np.iscomplexobj(tau):
        for expected in ((*shape[:2], 1, shape[3], 1, shape[5]), shape[:6]):
            if [size for size in expected if size > 1] == [size for size in tau.shape if size > 1]:
                return a.reshape(*shape[:6], -1), tau.reshape(expected)
    raise BadInput(
        f"{gains} has shape {list(gains.shape)} and 'tau' {list(delays.shape)}. Save a as [snapshots, antennas, "
        "paths, time] and tau as [snapshots, paths], or both as Sionna gives them."
    )
