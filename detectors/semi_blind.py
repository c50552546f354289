"""Expectation-maximisation over the whole frame, anchored by the pilots.

1. The frame's strongest direction gives the ambient samples. If a constellation fits them, they are sliced.
2. Correlating them out leaves one channel estimate for each tag symbol: a direction, a gain and a phase.
3. Two Gaussians, whose means may drift, are fitted to those estimates, starting from the pilots.
"""

import numpy as np
from numpy.typing import NDArray

from benchmark import Detector, Frames

from ._ambient_recovery import recover_ambient
from ._symbol_channels import combine, correlate, flatten_frame, whitened_features
from ._two_tracks import fit_two_tracks


class SemiBlind(Detector):
    def detect(self, frames: Frames) -> NDArray[np.float32]:
        parts = (frames.pilot_samples, frames.data_samples, frames.pilot_bits)
        return np.stack([_detect(*(part.cpu().numpy() for part in frame)) for frame in zip(*parts, strict=True)])


def _detect(
    pilots: NDArray[np.complex64], data: NDArray[np.complex64], bits: NDArray[np.float32]
) -> NDArray[np.float32]:
    antennas, samples = data.shape[1:]
    planes = flatten_frame(np.ascontiguousarray(pilots), np.ascontiguousarray(data))
    moments = planes @ planes.T
    real, imaginary = slice(antennas), slice(antennas, None)
    covariance = (moments[real, real] + moments[imaginary, imaginary]).astype(np.complex128)
    covariance += 1j * (moments[imaginary, real] - moments[real, imaginary])
    energies, basis = np.linalg.eigh(covariance)
    if not energies[-1] > 0:
        return np.zeros(len(data), np.float32)
    combined, trust = combine(planes, basis[:, -1].astype(np.complex64))
    ambient, phases, sliced = recover_ambient(combined, samples)
    channels, weights = correlate(planes, ambient, trust, samples)
    features = whitened_features(channels @ basis.conj(), weights, energies, phases if sliced else None, samples)
    weights = weights / weights.mean() if antennas > 1 or sliced else np.ones_like(weights)
    return fit_two_tracks(features, weights, 2 * bits - 1)[len(bits) :]
