"""The base class of backscatter entries."""

from abc import abstractmethod
from typing import ClassVar

from numpy import ndarray
from torch import Tensor

from ...access import Access
from ...entries.entry import Entry
from .frames import Frames


class Detector(Entry):
    """Each batch of frames meets a fresh copy of the pretrained detector."""

    task: ClassVar = "backscatter"
    access: ClassVar[Access] = Access.LABELLED
    whole_frame: ClassVar[bool | None] = True
    """Set it to False if a symbol's LLR depends on no other data symbol."""

    def adapt(self, frames: Frames) -> None:
        """Optional: learn from the pilots of the frames that `detect` gets next. Timed apart from it."""

    @abstractmethod
    def detect(self, frames: Frames) -> Tensor | ndarray:
        """[F, D] LLRs, log P(1)/P(0). A frame's LLRs must not depend on the other frames."""

    def _see_frames(self, batch: Frames) -> None:
        self.adapt(batch.without("data_samples"))

    def _llr(self, batch: Frames) -> Tensor | ndarray:
        return self.detect(batch)

    @classmethod
    def _adapts_to_frames(cls) -> bool:
        return cls.adapt is not Detector.adapt
