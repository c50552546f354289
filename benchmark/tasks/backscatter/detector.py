"""The base class of backscatter entries."""

from abc import abstractmethod
from typing import ClassVar

from numpy import ndarray
from torch import Tensor

from ...core.access import Access
from ...core.entry import Entry, Stopwatch
from .frames import Frames


class Detector(Entry):
    """Each batch of frames meets a fresh copy of the pretrained detector."""

    task: ClassVar = "backscatter"
    access: ClassVar[Access] = Access.LABELLED
    whole_frame: ClassVar[bool] = True
    """Set it to False if a symbol's LLR depends on no other data symbol."""

    def adapt(self, frames: Frames) -> None:
        """Optional: learn from the pilots of the frames that `detect` gets next. Timed apart from it."""

    @abstractmethod
    def detect(self, frames: Frames) -> Tensor | ndarray:
        """[F, D] LLRs, log P(1)/P(0). A frame's LLRs must not depend on the other frames."""

    def score_batch(self, batch: Frames, adapting: Stopwatch) -> Tensor | ndarray:
        """`adapt` on the pilots, then `detect`."""
        if type(self).adapt is not Detector.adapt:
            with adapting():
                self.adapt(batch.without("data_samples"))
        return self.detect(batch)

    @classmethod
    def board_columns(cls) -> dict[str, str]:
        """Whether it needs the whole frame before it decides."""
        return {"Decides": "per frame" if cls.whole_frame else "per symbol"}
