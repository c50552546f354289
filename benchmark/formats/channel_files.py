"""Measured or ray-traced channels, put on a resource grid's subcarriers."""

from pathlib import Path

import numpy as np

from ..core.errors import BadInput
from .arrays import Array, choose, open_arrays

USUAL_AXES = {
    2: ("snapshot", "subcarrier"),
    3: ("snapshot", "antenna", "subcarrier"),
    4: ("snapshot", "antenna", "symbol", "subcarrier"),
}
MOST_ANTENNAS = 64
MOST_ELEMENTS = 2**27


def read_channels(
    path: Path,
    variable: str | None,
    axes: tuple[str, ...] | None,
    frequencies: np.ndarray,
    used: list[int],
    symbols: int,
) -> np.ndarray:
    """[snapshots, antennas, 1 or `symbols`, used subcarriers], for a grid whose subcarriers lie at `frequencies`."""
    arrays = open_arrays(path)
    if variable is None and "h" not in arrays and {"a", "tau"} <= set(arrays):
        array = arrays["a"]
        responses = _from_paths(array, arrays["tau"], frequencies[used], symbols)
    else:
        known = arrays.pop("frequencies_hz", None)
        array = choose(arrays, path, variable, "channel_variable", "h")
        responses = _on_grid(array, _in_order(array, axes), known, frequencies, used)
    if 1 < responses.shape[2] < symbols:
        raise BadInput(
            f"{array} has {responses.shape[2]} time steps, which do not cover {symbols} symbols. Give 1 or {symbols}."
        )
    return responses[:, :, :symbols].astype(np.complex64)


def _complex(array: Array) -> np.ndarray:
    values = array.whole()
    if not np.iscomplexobj(values):
        raise BadInput(f"{array} is real-valued, and a channel needs its phases. Save complex values.")
    return values


def _one_link(array: Array, values: np.ndarray) -> np.ndarray:
    """Sionna's [batch, receivers, antennas, transmitters, their antennas, ...] without the three axes of length one."""
    if values.shape[1] * values.shape[3] * values.shape[4] > 1:
        raise BadInput(
            f"{array} has shape {list(values.shape)}. Keep one receiver, and one transmitter with one antenna."
        )
    return values[:, 0, :, 0, 0]


def _in_order(array: Array, axes: tuple[str, ...] | None) -> np.ndarray:
    values = _complex(array)
    if values.ndim == 7 and axes is None:
        return _one_link(array, values)
    names = axes or USUAL_AXES.get(values.ndim, ())
    sizes = dict(zip(names, values.shape, strict=False))
    implausible = axes is None and sizes.get("antenna", 1) > min(MOST_ANTENNAS, *values.shape[:1], values.shape[-1])
    if len(sizes) != values.ndim or len(names) != values.ndim or not set(USUAL_AXES[2]) <= set(names) or implausible:
        raise BadInput(
            f"{array} has shape {list(values.shape)}, so its axes are ambiguous. "
            'Name each once, as in channel_axes = ["snapshot", "antenna", "subcarrier"].'
        )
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
    if len(measured) != count or len(set(measured)) != count:
        raise BadInput(
            f"{known} must list {count} different frequencies, one for each subcarrier of '{array.name}'. If "
            "that is another axis, set channel_axes."
        )
    order = np.argsort(measured)
    # Radio frequencies, as against offsets from the carrier, are taken around their middle.
    measured = measured[order] - ((measured.min() + measured.max()) / 2 if measured.min() > np.ptp(measured) else 0)
    wanted, spacing = frequencies[used], frequencies[1] - frequencies[0]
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


def _from_paths(gains: Array, delays: Array, frequencies: np.ndarray, symbols: int) -> np.ndarray:
    a, tau = _complex(gains), delays.whole()
    a = _one_link(gains, a.reshape(*a.shape[:6], -1)) if a.ndim > 5 else a  # MATLAB drops a last axis of length one
    if a.ndim not in (3, 4) or tau.size != len(a) * a.shape[2] or len(tau) != len(a):
        raise BadInput(
            f"{gains} has shape {list(gains.shape)} and 'tau' {list(delays.shape)}. Save a as [snapshots, antennas, "
            "paths, time] and tau as [snapshots, paths], or both as Sionna gives them."
        )
    if np.abs(tau[tau > 0]).max(initial=0) > 1e-3:
        raise BadInput(f"{delays} reaches {tau.max():g}, which is no path's delay in seconds. Convert it to seconds.")
    a, tau = a.reshape(*a.shape[:3], -1)[..., :symbols], tau.reshape(len(a), -1)
    if a.size // a.shape[2] * len(frequencies) > MOST_ELEMENTS:
        raise BadInput(f"{gains} would take over 1 GiB on this grid. Keep fewer snapshots.")
    pairs = zip(a, tau, strict=True)
    return np.stack(
        [
            (one.swapaxes(1, 2) @ np.exp(-2j * np.pi * np.outer(late, frequencies))).astype(np.complex64)
            for one, late in pairs
        ]
    )
