"""The base class of OFDM entries."""

from abc import abstractmethod
from typing import ClassVar

import torch
from numpy import ndarray
from torch import Tensor, nn

from ...access import Access
from ...entries.data import TrainingData
from ...entries.entry import Entry
from ...errors import NotSupported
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

    def _see_budget(self, target: TrainingData[Grids]) -> None:
        self.adapt(target)

    def _llr(self, batch: Grids) -> Tensor | ndarray:
        with torch.no_grad():
            return self.receive(batch)

    @classmethod
    def _uses_budget(cls) -> bool:
        return cls.adapt is not Receiver.adapt and cls.access != Access.NONE
