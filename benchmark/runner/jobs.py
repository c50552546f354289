"""What the driver asks of workers, and what comes back. Plain values: the driver never imports torch or an entry."""

from dataclasses import dataclass, field
from typing import Literal

from ..entries.registry import EntrySpec
from ..hashing import Stream
from ..store.records import Cost
from ..store.tally import Integers
from ..tasks.task import Domain, TrainingSet


@dataclass(frozen=True)
class Failure:
    kind: Literal["failed", "unsupported", "bad input", "system"]
    message: str


@dataclass(frozen=True)
class Trained:
    """An entry after its training, pickled by one worker for the others. It is never written to disk."""

    key: str
    spec: EntrySpec
    state: bytes = field(repr=False)
    cost: Cost
    losses: list[list[tuple[int, float]]] = field(repr=False)


@dataclass(frozen=True)
class Survey:
    """Gives (device, Environment)."""

    device: str


@dataclass(frozen=True)
class Inspect:
    """Gives (Declaration, the entry's files)."""

    spec: EntrySpec


@dataclass(frozen=True)
class Describe:
    """Gives the Layout of a domain's test frames."""

    task: str
    domain: Domain


@dataclass(frozen=True)
class Prepare:
    """Gives Trained, or None if `wait` is off and another process is training the same weights."""

    key: str
    spec: EntrySpec
    task: str
    source: TrainingSet | None
    target: TrainingSet | None
    seed: int
    profile: str
    device: str
    use_cache: bool = True
    wait: bool = True


@dataclass(frozen=True)
class Request:
    """The first `frames` frames of a batch, at one SNR, for the Trained with this key."""

    key: str
    snr_db: float
    frames: int


@dataclass(frozen=True)
class Counted:
    errors: Integers
    seconds: float


@dataclass(frozen=True)
class Score:
    """Draws one batch, and gives a Counted or a Failure for each request."""

    task: str
    domain: Domain
    stream: Stream
    index: int
    requests: tuple[Request, ...]
    device: str


@dataclass(frozen=True)
class Time:
    """Gives Latency."""

    task: str
    domain: Domain
    key: str
    device: str


Job = Survey | Inspect | Describe | Prepare | Score | Time


@dataclass(frozen=True)
class Notice:
    """Sent while a job runs. Each is also a sign of life."""

    entry: str | None = None
    """The key of the entry that starts now, and is to blame if the worker dies."""
    progress: tuple[int, int] | None = None
    warning: str | None = None


@dataclass(frozen=True)
class Crash:
    """The worker died, or was stopped, while `entry` was running."""

    message: str
    entry: str | None
    may_recur: bool = False
    """Set when the job broke a limit, and trying it again would be a waste."""
