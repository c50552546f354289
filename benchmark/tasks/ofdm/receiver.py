"""The base class of OFDM entries."""

from abc import abstractmethod
from typing import ClassVar

import torch
from numpy import ndarray
from torch import Tensor, nn

from ...core.access import Access
from ...core.entry import Entry, Stopwatch
from ...core.errors import NotSupported
from ...core.hashing import Role
from ...training.data import TrainingData
from .grids import Grids


class Receiver(Entry):
    """Each batch of grids meets a fresh copy of the trained receiver."""

    task: ClassVar = "ofdm"

    def __init_subclass__(cls) -> None:
        if "adapt" in vars(cls) and "access" not in vars(cls) and cls.access == Access.NONE:
            cls.access = Access.LABELLED

    def adapt(self, target: TrainingData[Grids]) -> None:
        """Optional: learn from the target domain's budget of grids. With it, access defaults to labelled."""

    @abstractmethod
    def receive(self, grids: Grids) -> Tensor | ndarray:
        """[B, coded bits] LLRs, log P(1)/P(0), each grid's free of the others. Gradients are off."""

    def standalone(self, grids: Grids) -> nn.Module:
        """Optional, for `benchmark adapt`: a module that maps `y` and `noise_variance` of such grids to their LLRs."""
        raise NotSupported("it has no standalone form")

    @classmethod
    def training_stages(cls) -> dict[Role, str]:
        """`pretrain`, and then `adapt` where the receiver has it and has access to the target."""
        stages = super().training_stages()
        if cls.adapt is not Receiver.adapt and cls.access != Access.NONE:
            stages["target"] = "adapt"
        return stages

    def score_batch(self, batch: Grids, adapting: Stopwatch) -> Tensor | ndarray:
        """`receive`, without gradients."""
        with torch.no_grad():
            return self.receive(batch)
