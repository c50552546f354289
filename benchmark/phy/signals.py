"""Complex signals and noise."""

import math

import torch
from torch import Tensor


def normal_pairs(*shape: int, generator: torch.Generator) -> Tensor:
    """CN(0, 2). Drawn as real pairs, which torch does five times faster than complex numbers."""
    return torch.view_as_complex(torch.randn(*shape, 2, generator=generator))


def complex_normal(*shape: int, generator: torch.Generator) -> Tensor:
    """Circularly symmetric complex Gaussian samples of unit power, CN(0, 1).

    >>> samples = complex_normal(10_000, generator=torch.Generator().manual_seed(0))
    >>> round(float(power(samples).mean()), 1)
    1.0
    """
    return normal_pairs(*shape, generator=generator).mul_(math.sqrt(0.5))


def phasor(radians: Tensor) -> Tensor:
    """exp(j `radians`), complex64; much faster than torch's complex exp.

    >>> phasor(torch.tensor([0.0]))
    tensor([1.+0.j])
    """
    return torch.complex(radians.cos().float(), radians.sin().float())


def power(signal: Tensor) -> Tensor:
    """|`signal`|^2, without the square root that `abs` takes.

    >>> power(torch.tensor([3 + 4j]))
    tensor([25.])
    """
    return signal.real.square() + signal.imag.square()


def add_noise(signal: Tensor, noise: Tensor, variance: Tensor) -> Tensor:
    """`signal` [frames, ...] plus CN(0, 2) `noise` scaled to `variance` [frames]."""
    deviation = (variance / 2).sqrt().view(-1, *[1] * signal.ndim)
    return torch.view_as_complex(torch.addcmul(torch.view_as_real(signal), torch.view_as_real(noise), deviation))
