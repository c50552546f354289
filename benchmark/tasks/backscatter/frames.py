"""What a detector is given."""

from typing import ClassVar

from torch import Tensor

from ...core.access import Access
from ...core.batch import Batch

BATCH_FRAMES = 16
BATCH_SAMPLES = 2**21


class Frames(Batch):
    """F tag frames of P pilot and D data symbols, each N samples at M antennas."""

    pilot_samples: Tensor
    """[F, P, M, N] complex."""
    pilot_bits: Tensor
    """[F, P], 0.0 or 1.0."""
    data_samples: Tensor
    """[F, D, M, N] complex."""
    data_bits: Tensor
    """[F, D], 0.0 or 1.0. In training frames only."""
    direct_channel: Tensor
    """h during the data symbols: [F, D, M] complex, or [F, 1, M] where it holds still."""
    backscatter_channel: Tensor
    """What the tag adds to h when it reflects, alpha f g; shaped like `direct_channel`."""
    noise_variance: Tensor
    """[F], of the thermal noise at one antenna. The source has unit power."""
    constellation: Tensor | None
    """[Q] complex, the source's equally likely points; None if it has none."""

    shared: ClassVar = ("constellation",)
    answer: ClassVar = "data_bits"
    needs: ClassVar = {
        "pilot_samples": Access.UNLABELLED,
        "pilot_bits": Access.LABELLED,
        "data_bits": Access.LABELLED,
        "direct_channel": Access.CHANNEL,
        "backscatter_channel": Access.CHANNEL,
        "noise_variance": Access.CHANNEL,
        "constellation": Access.CHANNEL,
    }

    @property
    def llr_shape(self) -> tuple[int, ...]:
        return self.data_samples.shape[:2]

    @classmethod
    def split(cls, samples: Tensor, bits: Tensor, pilots: int) -> "Frames":
        """From `samples` [F, T, M, N] and `bits` [F, T], whose first symbols are the pilots."""
        return cls(
            pilot_samples=samples[:, :pilots],
            pilot_bits=bits[:, :pilots],
            data_samples=samples[:, pilots:],
            data_bits=bits[:, pilots:],
        )


def sample_covariance(samples: Tensor) -> Tensor:
    """[..., M, N] to X X^H / N, [..., M, M].

    >>> import torch
    >>> sample_covariance(torch.tensor([[1j, -1j]]))
    tensor([[1.+0.j]])
    """
    return samples @ samples.mH / samples.shape[-1]


def batch_frames(frame_samples: int) -> int:
    """The frames in a batch, for frames of this many samples over all antennas."""
    return max(1, min(BATCH_FRAMES, BATCH_SAMPLES // frame_samples))


def decision_errors(bits: Tensor, llr: Tensor) -> Tensor:
    """[F, 1] errors of `llr` [F, D] against the last D of `bits`."""
    return ((llr.cpu() > 0) != bits[: len(llr), -llr.shape[1] :].bool()).sum(1, keepdim=True)
