"""What the harness needs to know of a task. Imports no torch."""

import pkgutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr, model_validator

from ..hashing import digest, file_digest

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
    _contents: dict[str, str] = PrivateAttr(default_factory=dict)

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

    @property
    def is_recorded(self) -> bool:
        """Whether the received signal itself comes from a file, so that there is no truth but the bits."""
        return False

    def files(self) -> list[Path]:
        """The data files that the link reads."""
        return [file for key in self.file_keys for file in self._files_of(key)]

    def _files_of(self, key: str) -> list[Path]:
        return [Path(getattr(self, key))] if getattr(self, key) and key not in self.idle_keys() else []

    @model_validator(mode="after")
    def _hash_files(self) -> Self:
        """A file counts by its content, not by its name or place."""
        for key in self.file_keys:
            if missing := [file for file in self._files_of(key) if not file.is_file()]:
                raise ValueError(
                    f"{key}: there is no file {missing[0]}. Give its path from the scenario file's folder."
                )
            if files := self._files_of(key):
                self._contents[key] = f"content {digest(list(map(file_digest, files)))}"
        return self

    def idle_keys(self) -> dict[str, str]:
        """The keys that have no effect here, each with what would give it one."""
        return {}

    def unknown_to_genie(self) -> list[str]:
        """What the link does that the true channel does not describe."""
        return []

    def effective(self) -> dict[str, Any]:
        """The keys that have an effect, with their values."""
        return self.model_dump(mode="json", exclude=set(self.idle_keys()), exclude_none=True) | self._contents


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
    """Where frames come from a file: frames i and i + `period` share their data, and count as one sample."""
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
    link_builder: str
    """As `module:function`, so that it is imported only where frames are drawn."""
    entry_package: str
    protocol: int
    """Raise it whenever the link draws other frames from the same seed, or counts errors differently."""
    frame_noun: str
    has_target_budget: bool
    metric: Metric
    training_snr_db: tuple[float, float]
    trial_scenario: str
    trial_source_frames: int
    """Where `benchmark check` tries an entry, and with how little training."""
    profiles: dict[str, Profile]

    def link(self, domain: Domain) -> "Link":
        return _build_link(self.link_builder, domain.without_snr())


@lru_cache(maxsize=32)
def _build_link(link_builder: str, domain: Domain) -> "Link":
    import torch

    # Importing Sionna reseeds torch's global generator at random, and an entry may be drawing its weights from it.
    with torch.random.fork_rng(devices=[]):
        return pkgutil.resolve_name(link_builder)(domain)
