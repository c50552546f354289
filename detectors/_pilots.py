"""What several detectors take from the pilots."""

import torch
from torch import Tensor


def class_means(values: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    """The means of `values` [F, P, ...] over the pilots that are 0 and over those that are 1, each [F, 1, ...]."""
    members = torch.stack([1 - bits, bits], 1)
    means = (members / members.sum(2, keepdim=True)).to(values.dtype) @ values.reshape(*bits.shape, -1)
    zeros, ones = means.view(len(bits), 2, *values.shape[2:]).split(1, 1)
    return zeros, ones
