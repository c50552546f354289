"""What the driver asks of workers, and what comes back. Plain values: the driver never imports torch or an entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..core.declaration import Declaration
from ..core.domain import Domain, TrainingSet
from ..core.drift import Episodes
from ..core.hashing import Stream
from ..core.task import Metric
from ..plugins.registry import EntrySpec
from ..scenario.scenario import StopRule
from ..store.records import Cost, Environment
from ..store.tally import Integers


@dataclass(frozen=True)
class Failure:
    """Any job may give this. Bad input and faults of the system are no entry's failure."""

    kind: Literal["failed", "unsupported", "bad input", "system"]
    message: str


@dataclass(frozen=True)
class Survey:
    """Gives a Machine."""

    device: str
    """As the user chose it."""
    tasks: tuple[str, ...]


@dataclass(frozen=True)
class Machine:
    """What workers compute on."""

    choice: str
    """`auto`, `cpu` or `cuda`; never `auto` without a GPU."""
    environments: dict[tuple[str, str], Environment]
    """By task and device."""

    def device(self, entry: Declaration) -> str:
        """Unless the user insists on the GPU, only an entry that asks for it gets its inputs there."""
        return "cuda" if self.choice == "cuda" or (self.choice == "auto" and entry.uses_gpu) else "cpu"

    def environment(self, entry: Declaration) -> Environment | None:
        return self.environments.get((entry.task, self.device(entry)))


@dataclass(frozen=True)
class Inspect:
    """Gives the pinned EntrySpec and its Declaration."""

    spec: EntrySpec


@dataclass(frozen=True)
class Describe:
    """Gives the Layout of a domain's test samples."""

    task: str
    domain: Domain | Episodes


@dataclass(frozen=True)
class Prepare:
    """Builds and trains an entry. It gives Trained; or SharedWeights, and must then be sent again."""

    key: str
    """Jobs with the same key give the same model."""
    spec: EntrySpec
    entry: Declaration
    source: TrainingSet | None
    target: TrainingSet | None
    seed: int
    profile: str
    device: str
    environment: Environment | None
    use_cache: bool = True
    afresh: bool = False
    """Trains even where the package has the weights."""
    only_shipped: bool = False
    """Gives an "unsupported" Failure in the place of any training that the package has no weights for."""
    skips_recipes: bool = False
    """Gives the entry's networks their shapes, but does not train them. Such a model is never scored."""
    shared: Mapping[str, dict[str, bytes] | None] | None = field(default=None, repr=False)
    """The files of shared weights by key, with None for those that this job is to make. Left out, it never asks."""


@dataclass(frozen=True)
class SharedWeights:
    """A training has come to shared weights, and has made these `files` or, without any, asks for them."""

    key: str
    files: dict[str, bytes] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Trained:
    """An entry after its training, pickled by one worker for the others. It is never written to disk."""

    job: Prepare
    state: bytes = field(repr=False)
    """Empty if the entry holds something that cannot be pickled. Each worker then runs `job` for itself."""
    cost: Cost
    losses: list[list[tuple[int, float]]] = field(repr=False)
    inputs: dict[str, str] = field(default_factory=dict)
    """The files that it has read, each with its digest."""
    unadapted: "Trained | None" = None
    """The entry as it was between its training on the source and that on the target budget, if it had both."""


@dataclass(frozen=True)
class Request:
    """The first `frames` samples of a batch, at one SNR, for the Trained with this key."""

    key: str
    snr_db: float
    frames: int


@dataclass(frozen=True)
class Counted:
    """The answer to a Request."""

    errors: Integers
    """[samples, blocks] bit errors."""
    seconds: float
    llr_digest: str = ""
    inputs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    """Draws one batch, and gives a Counted or a Failure for each request."""

    task: str
    domain: Domain | Episodes
    stream: Stream
    index: int
    requests: tuple[Request, ...]


@dataclass(frozen=True)
class Time:
    """Gives the Latency of the Trained with this key."""

    domain: Domain
    key: str
    episodes: Episodes | None = None
    """On which its updates are measured, if it has any."""


@dataclass(frozen=True)
class CountMacs:
    """Gives the Macs of the Trained with this key."""

    domain: Domain
    key: str


@dataclass(frozen=True)
class ScoreOnSource:
    """Gives the Forgetting between the Trained with these two keys."""

    source: TrainingSet
    unadapted_key: str
    key: str
    stream: Stream
    rule: StopRule
    metric: Metric
    goal: float


Job = Survey | Inspect | Describe | Prepare | Score | Time | CountMacs | ScoreOnSource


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
