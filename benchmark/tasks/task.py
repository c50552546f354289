"""What the harness needs to know of a task. Imports no torch."""

import pkgutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    from .link import Link

Metric = Literal["ber", "bler"]
SNR_LIMITS_DB = (-50, 100)


class Table(BaseModel):
    """A table of a scenario file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Domain(Table):
    """The conditions of a link. Validators raise ValueError with a message that starts with the key at fault."""

    snr_key: ClassVar[str]
    framing_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that an entry may choose for its source-domain data."""
    file_keys: ClassVar[tuple[str, ...]] = ()
    """The keys whose values are paths."""

    @classmethod
    def as_meant(cls, keys: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A table's values with names in lower case, and paths that start from `folder` made absolute."""

        def meant(key: str, value: Any) -> Any:
            if isinstance(value, list):
                return [meant(key, item) for item in value]
            if not isinstance(value, str) or key.endswith("_variable"):
                return value
            if key in cls.file_keys:
                return str((folder / Path(value.replace("\\", "/")).expanduser()).resolve())
            return value.strip().lower()

        return {key: meant(key, value) for key, value in keys.items()}

    @property
    def snr(self) -> float:
        return getattr(self, self.snr_key)

    def without_snr(self) -> Self:
        return self.model_copy(update={self.snr_key: 0.0})

    def files(self) -> list[Path]:
        """The data files that the link reads."""
        return []

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect here, each with what would give it one."""
        return {}

    def unknown_to_genie(self) -> list[str]:
        """What the link does that the true channel does not describe."""
        return []

    def effective(self) -> dict[str, Any]:
        """The keys that have an effect, with their values."""
        return self.model_dump(mode="json", exclude=set(self.idle_keys()), exclude_none=True)


@dataclass(frozen=True)
class TrainingSet:
    """`frames` frames of `domain`, each at an SNR drawn uniformly from the range `snr_db`."""

    domain: Domain
    frames: int
    snr_db: tuple[float, float]

    def identity(self) -> tuple[Any, ...]:
        return self.domain.without_snr().effective(), self.frames, self.snr_db


@dataclass(frozen=True)
class Layout:
    """How a link's test frames are counted."""

    batch_size: int
    bits: tuple[int, ...]
    """The bits of frame 0, 1, ...; it repeats."""
    period: int | None = None
    """Where frames come from a file: frame i uses item i mod `period`, and `run` neighbouring items are one sample."""
    run: int = 1
    most_frames: int | None = None
    """Set where further frames would only repeat these."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Profile:
    block_errors: int
    min_frames: int
    max_frames: int
    source_frames: int


@dataclass(frozen=True)
class Task:
    name: str
    domain: type[Domain]
    link_class: str
    """As `module:Class`, so that it is imported only where frames are drawn."""
    entry_package: str
    protocol: int
    """Raise it whenever the link draws other frames from the same seed, or counts errors differently."""
    snr_label: str
    frame_noun: str
    has_target_budget: bool
    metric: Metric
    training_snr_db: tuple[float, float]
    profiles: dict[str, Profile]

    def link(self, domain: Domain) -> "Link":
        return _build_link(self.link_class, domain.without_snr())


@lru_cache(maxsize=32)
def _build_link(link_class: str, domain: Domain) -> "Link":
    return pkgutil.resolve_name(link_class)(domain)
