"""Coordinates in which the covariances of every frame look alike, whatever its channel."""

import torch
from torch import Tensor

from benchmark import phasor, sample_covariance

# Against the largest eigenvalue. Single precision resolves nothing smaller.
SMALLEST_EIGENVALUE = 1e-6
# The energy is one pixel in a corner, which few filters cover. At the others' size, training mostly overlooks it.
ENERGY_SCALE = 3.0


def whitened_covariances(samples: Tensor) -> Tensor:
    """[T, M, M] covariances of one frame's `samples` [T, M, N], whitened by their mean and centred on it.

    With the mean U L U^H, strongest direction first, a covariance R becomes sqrt(N) (L^-1/2 U^H R U L^-1/2 - I), so
    noise gives each element unit variance. Element (0, 0) is the energy along the source's direction. Its variance
    depends on the source, so it is scaled by its own spread over the frame.
    """
    covariances = sample_covariance(samples)
    values, vectors = torch.linalg.eigh(covariances.mean(0))
    values = values.maximum(SMALLEST_EIGENVALUE * values[-1]).clamp(min=1e-30)
    whitening = (vectors * values.rsqrt()).flip(1)
    white = whitening.mH @ covariances @ whitening
    white = (white - white.mean(0)) * samples.shape[2] ** 0.5
    energy = white[:, 0, 0].real
    white[:, 0, 0] = ENERGY_SCALE * energy / (energy.std() + 1e-10)
    return white


def aligned(covariances: Tensor, labels: Tensor) -> Tensor:
    """Whitened `covariances` [T, M, M], turned so that reflection raises the real parts of elements (0, 0) and (1, 0).

    A weak tag changes only the first row and column. The contrast between the classes in that column becomes the
    second axis, and the energy's sign is flipped if reflection lowers it. `labels` [T] run from -1 for a sure 0 to 1
    for a sure 1.
    """
    contrast = (labels[:, None] * covariances[:, :, 0]).sum(0)
    first_axis = torch.zeros_like(contrast)
    first_axis[0] = 1
    basis, triangle = torch.linalg.qr(torch.stack([first_axis, contrast], 1), mode="complete")
    basis[:, :2] *= phasor(triangle.diagonal().angle())  # QR leaves these phases open
    turned = basis.mH @ covariances @ basis
    turned[:, 0, 0] *= torch.where(contrast[0].real < 0, -1, 1)
    return turned
