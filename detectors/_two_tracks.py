"""EM for features that are centre(t) ± offset(t) plus noise, the sign being the tag's bit."""

import math
from functools import cache

import numpy as np
from numba import njit

CENTRE_ORDERS, OFFSET_ORDERS = 10, 4
MOST_ITERATIONS = 30
# Each fit is one gradient step, which overshoots where a weight is above two.
LARGEST_WEIGHT = np.float32(1.8)
CONVERGED = 1e-4


@cache
def _polynomials(symbols: int) -> np.ndarray:
    """[orders, T], orthonormal. A short frame gets few, which cannot then follow the bits themselves."""
    orders = min(CENTRE_ORDERS, 1 + symbols // 12)
    basis, _ = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, symbols), orders - 1))
    return np.ascontiguousarray(basis.T, np.float32)


def fit_two_tracks(features: np.ndarray, weights: np.ndarray, pilot_signs: np.ndarray) -> np.ndarray:
    """[T] LLRs from `features` [G, T], whose noise variance is about 1 / `weights` [T]."""
    weights = np.minimum(weights, LARGEST_WEIGHT)
    features = features - (features @ weights / weights.sum())[:, None]
    return _iterate(features, weights, pilot_signs, _polynomials(features.shape[1]))


@njit(cache=True, fastmath=True, error_model="numpy")
def _smooth(values: np.ndarray, basis: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Fit polynomials to each row, and keep an order only as far as it stands out from the noise (James and Stein)."""
    coefficients = values @ basis.T
    rows = len(values)
    for order in range(1, len(basis)):
        strength = 1e-9
        for row in range(rows):
            strength += coefficients[row, order] ** 2 / variances[row]
        kept = max(0.0, 1 - (rows + 2 * math.sqrt(2 * rows)) / strength)
        for row in range(rows):
            coefficients[row, order] *= kept
    return coefficients @ basis


@njit(cache=True, fastmath=True, error_model="numpy")
def _iterate(features: np.ndarray, weights: np.ndarray, pilot_signs: np.ndarray, basis: np.ndarray) -> np.ndarray:
    rows, symbols = features.shape
    pilots = len(pilot_signs)
    signs, llr = np.zeros(symbols, np.float32), np.zeros(symbols, np.float32)  # signs are expected values
    variances, residuals = np.ones(rows, np.float32), np.ones(rows, np.float32)
    work = features * weights
    # Until the bits are known they are noise, all of it in one direction, and must not pass for drift.
    jumps = np.float32(0)
    for row in range(rows):
        for t in range(1, symbols):
            jumps += (work[row, t] - work[row, t - 1]) ** 2
    centre, offset = _smooth(work, basis, np.full(rows, 1 + jumps / (2 * symbols), np.float32)), np.zeros_like(features)
    for row in range(rows):
        for t in range(pilots):
            offset[row, 0] += pilot_signs[t] * weights[t] * (features[row, t] - centre[row, t]) / pilots
        offset[row, 1:] = offset[row, 0]

    for iteration in range(MOST_ITERATIONS):
        llr[:] = 0
        for row in range(rows):
            scale = np.float32(2) / variances[row]
            for t in range(symbols):
                llr[t] += scale * weights[t] * offset[row, t] * (features[row, t] - centre[row, t])
        change = agreement = 0.0
        for t in range(symbols):
            sign = (
                pilot_signs[t]
                if t < pilots
                else np.float32(2) / (np.float32(1) + math.exp(-max(llr[t], np.float32(-30)))) - np.float32(1)
            )
            change += (sign - signs[t]) ** 2
            signs[t] = sign
        for t in range(pilots):
            agreement += pilot_signs[t] * llr[t]
        if iteration > 2 and change < CONVERGED * symbols:
            break

        for row in range(rows):
            for t in range(symbols):
                work[row, t] = centre[row, t] + weights[t] * (
                    features[row, t] - centre[row, t] - signs[t] * offset[row, t]
                )
        centre = _smooth(work, basis, variances)
        for row in range(rows):
            for t in range(symbols):
                work[row, t] = offset[row, t] + weights[t] * (
                    signs[t] * (features[row, t] - centre[row, t]) - offset[row, t]
                )
        offset = _smooth(work, basis[: 1 if iteration < 2 else OFFSET_ORDERS], variances)

        for row in range(rows):
            total = np.float32(0)
            for t in range(symbols):
                apart = features[row, t] - centre[row, t]
                total += weights[t] * (
                    apart * apart - offset[row, t] * (np.float32(2) * signs[t] * apart - offset[row, t])
                )
            residuals[row] = max(total / symbols, 1e-3)
        # Gain and phase have noise of their own, from the source and the slicer; the other rows share theirs.
        variances[:] = residuals
        if rows > 2:
            variances[:-2] = residuals[:-2].mean()
    return llr if agreement >= 0 else -llr
