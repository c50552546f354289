"""What detectors and receivers have in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from ..access import Access

if TYPE_CHECKING:
    from .data import TrainingData


class Entry(ABC):
    """The constructor's arguments, or a dataclass's fields, are the entry's parameters."""

    task: ClassVar[str]
    access: ClassVar[Access] = Access.NONE
    bound: ClassVar[bool] = False
    """Marks the genie that gaps are measured from."""
    whole_frame: ClassVar[bool | None] = None
    frame_share: ClassVar[float] = 1.0
    """A slow entry may stop at this share of the scenario's `max_frames`, though never below `min_frames`."""
    author: ClassVar[str] = ""
    paper: ClassVar[str] = ""
    outside_data: ClassVar[str] = ""
    """Any training data that the benchmark did not hand out."""

    def pretrain(self, source: "TrainingData[Any]") -> None:  # noqa: B027
        """Optional: learn from the source domain, of which everything is visible."""

    def describe(self) -> str:
        """Optional: a few words for the board, such as the backbone. Called after training."""
        return ""

    @abstractmethod
    def _llr(self, batch: Any) -> Any:
        """Call the task's own method."""

    def _see_frames(self, batch: Any) -> None:  # noqa: B027
        """Run whatever adaptation the task repeats for each test frame."""

    def _see_budget(self, target: "TrainingData[Any]") -> None:  # noqa: B027
        """Run whatever adaptation the task does once, before any test frame."""

    @classmethod
    def _adapts_to_frames(cls) -> bool:
        return False

    @classmethod
    def _uses_budget(cls) -> bool:
        return False

    @classmethod
    def _uses_source(cls) -> bool:
        return cls.pretrain is not Entry.pretrain
