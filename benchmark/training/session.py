"""The surroundings of one entry's training: its cache, its reports, and what it has cost."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
from torch import Tensor, nn

from ..core.hashing import digest, file_digest
from .weights import DamagedWeights, load_tensors, save_tensors

Files = dict[str, bytes]


@dataclass
class Training:
    """One call of a recipe."""

    network: nn.Module
    recipe: Callable[..., None]
    settings: dict[str, Any]
    run: Callable[[nn.Module, dict[str, Any]], None]
    """Seeds the generators, and calls the recipe on a network with settings."""
    data: object
    """What decides its frames."""
    profile: str
    notes: Callable[[], dict[str, Any]]
    """What to store beside the weights."""
    shared: bool
    """Whether other entries that make the same call get the same weights."""

    def code_files(self) -> set[Path]:
        """Those that define the recipe and the network's layers, apart from torch's."""
        classes = {base for module in self.network.modules() for base in type(module).__mro__}
        members = [self.recipe, *(member for cls in classes for member in vars(cls).values())]
        functions = [each for each in members if inspect.isfunction(each) and not each.__module__.startswith("torch.")]
        return set(filter(Path.is_file, (Path(inspect.getfile(inspect.unwrap(each))) for each in functions)))


class Provenance:
    """What a training rests on, beyond its data. This one stands in outside a run, and knows only the recipe's code."""

    def __init__(self) -> None:
        self.earlier_data: list[object] = []
        """What decided the frames of the entry's earlier stages."""

    def published_name(self) -> tuple[str, str] | None:
        """The label and the version of a built-in entry."""
        return None

    def sources(self, files: Iterable[Path], *, with_entry: bool = False) -> Mapping[Path, bytes | None]:
        """These Python files and their helpers with their content, and with None the other files that they name."""
        return dict.fromkeys(files)

    def entry(self) -> object:
        """The entry with its parameters, its code and the data of its earlier stages."""
        return None

    def code(self, files: Iterable[Path]) -> str:
        """A hash of these Python files and of their helpers."""
        return digest(sorted(map(file_digest, files)))

    def inputs(self) -> dict[str, str]:
        """All that the entry has read so far, each with its digest."""
        return {}

    def adopt(self, inputs: Mapping[str, str]) -> bool:
        """Whether stored `inputs` are all as they were. If so, they count as read."""
        return not inputs

    def paused(self) -> contextlib.AbstractContextManager[object]:
        """For the harness's own work, which runs under its own settings and reads no input of the entry's."""
        return contextlib.nullcontext()


@dataclass
class Session:
    """`fit` and `TrainingData` find it through `current_session`, so entries need not pass it around."""

    cache: Path | None = None
    """The folder of cached weights. With None, nothing is loaded or stored."""
    skips_recipes: bool = False
    """Whether `TrainingData.train` leaves each network with the weights that it has."""
    shipped: list[str] = field(default_factory=list)
    """The digests of the package's weights files that have stood for a training."""
    trainer: "Callable[[Training, Session], dict[str, Any]] | None" = None
    """If set, it gets the trainings that the package has no weights for, in the place of the cache."""
    environment: object = None
    """Hardware, libraries and harness code, all of which weights depend on."""
    provenance: Provenance = field(default_factory=Provenance)
    claim: Callable[[str], Files | None] = lambda key: {}
    """Gives the files of shared weights from elsewhere in the run, or None if this training is to make them."""
    offer: Callable[[str, Files], None] = lambda key, files: None
    """Takes the files that were made after `claim` gave None."""
    progress: Callable[[int, int], None] = lambda step, steps: None
    alive: Callable[[], None] = lambda: None
    """Called often, so that slow training is not taken for a hang."""
    warn: Callable[[str], None] = lambda message: print(message, file=sys.stderr)
    losses: list[list[tuple[int, float]]] = field(default_factory=list)
    """For each call of `fit`, (step, mean loss since the last pair)."""
    saved_seconds: float = 0.0
    """The time that cached weights and checkpoints once took, without the time spent on checking them."""
    checkpoints: Iterator[Path] | None = None
    """Where the next calls of `fit` keep their progress."""
    evidence: Callable[[], dict[str, Any]] = dict
    """What is stored with weights and checkpoints, so that they can be checked before they are used."""

    def count_as_trained(self, notes: dict[str, Any]) -> None:
        """Take over the losses and the time of the training that left these notes."""
        self.losses += notes["losses"]
        self.saved_seconds += notes["seconds"]

    def lock(self, path: Path) -> contextlib.AbstractContextManager[object]:
        """Waits while another run trains the same weights."""
        while True:
            try:
                with self.provenance.paused():
                    return filelock.FileLock(path.with_suffix(".lock")).acquire(timeout=1)
            except filelock.Timeout:
                self.alive()

    def load(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        """Tensors and notes, or None if the file is missing or damaged."""
        try:
            with self.provenance.paused():
                return load_tensors(path)
        except FileNotFoundError:
            return None
        except DamagedWeights:
            self.warn(f"{path} is damaged; training again.")
            return None

    def save(self, path: Path, tensors: Mapping[str, Tensor], notes: dict[str, Any]) -> dict[str, Any]:
        """Returns the notes as they were saved, with the evidence."""
        with self.provenance.paused():
            notes = notes | self.evidence()
            save_tensors(path, tensors, notes)
        return notes

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        token = _session.set(self)
        try:
            yield
        finally:
            _session.reset(token)


_session: ContextVar[Session] = ContextVar("session")


def current_session() -> Session:
    """The active one, or outside a run one that caches nothing."""
    return _session.get(None) or Session()
