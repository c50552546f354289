"""A task's link model, as the harness uses it."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from ..hashing import Stream, derive_seed
from .batch import Batch
from .task import Layout


class Link(ABC):
    batch_size: int
    """Frames in a batch. It is part of the protocol."""
    bits_per_frame: int
    """The bits whose errors are counted."""

    @abstractmethod
    def draw(self, stream: Stream, index: int) -> Any:
        """All that is random in one batch, on the CPU, whatever the SNR."""

    def layout(self) -> Layout:
        return Layout(batch_size=self.batch_size, bits=(self.bits_per_frame,))

    @abstractmethod
    def observe(self, drawn: Any, snr_db: Tensor) -> Batch:
        """The first len(`snr_db`) frames with all their truth, each at its SNR. The received signal is a new tensor."""

    def sample(self, stream: Stream, index: int, snr_db: tuple[float, float]) -> Batch:
        """A whole batch, each frame at an SNR drawn uniformly from the range `snr_db`."""
        low, high = snr_db
        places = torch.rand(self.batch_size, generator=generator(stream.batch_seed(index), "snr"))
        return self.observe(self.draw(stream, index), low + (high - low) * places)

    @abstractmethod
    def count_errors(self, drawn: Any, llr: Tensor) -> Tensor:
        """[frames] bit errors, from an entry's `llr`."""


def generator(seed: int, purpose: str) -> torch.Generator:
    """One generator for each part of a link, so that switching one part on leaves the others' draws as they were."""
    return torch.Generator().manual_seed(derive_seed(seed, purpose))


def normal_pairs(*shape: int, generator: torch.Generator) -> Tensor:
    """CN(0, 2). Drawn as real pairs, which torch does five times faster than complex numbers."""
    return torch.view_as_complex(torch.randn(*shape, 2, generator=generator))


def complex_normal(*shape: int, generator: torch.Generator) -> Tensor:
    """CN(0, 1)."""
    return normal_pairs(*shape, generator=generator).mul_(math.sqrt(0.5))


def phasor(radians: Tensor) -> Tensor:
    """exp(j `radians`), complex64; much faster than torch's complex exp."""
    return torch.complex(radians.cos().float(), radians.sin().float())


def power(signal: Tensor) -> Tensor:
    """|`signal`|^2, without the square root that `abs` takes."""
    return signal.real.square() + signal.imag.square()


def add_noise(signal: Tensor, noise: Tensor, variance: Tensor) -> Tensor:
    """`signal` [frames, ...] plus CN(0, 2) `noise` scaled to `variance` [frames]."""
    deviation = (variance / 2).sqrt().view(-1, *[1] * signal.ndim)
    return torch.view_as_complex(torch.addcmul(torch.view_as_real(signal), torch.view_as_real(noise), deviation))
