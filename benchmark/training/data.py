"""The frames that an entry trains on."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, cast

from torch import nn

from ..core.access import Access
from ..core.batch import Batch
from ..core.domain import Domain, TrainingSet
from ..core.hashing import Stream, derive_seed
from ..core.seeding import seed_everything
from ..core.task import Task
from .drawing_ahead import DrawingAhead
from .reuse import train_once
from .session import Training, current_session
from .shipped import load_shipped

# For a GPU, a training set of at least this many batches is drawn by several processes.
LONG_TRAINING_BATCHES = 2000


class TrainingData[BatchType: Batch]:
    """A fixed, numbered sequence of frames. The target domain's ends at `frames`; the source domain's goes on."""

    def __init__(
        self,
        task: Task,
        content: TrainingSet,
        stream: Stream,
        access: Access,
        *,
        metered: bool,
        profile: str,
        device: str,
        afresh: bool = False,
    ) -> None:
        self.frames = content.frames
        """The target domain's budget, or the amount of source data that the profile suggests."""
        self.profile = profile
        """The name of the run's profile."""
        self.device = device
        """Where the frames that are drawn lie."""
        self.afresh = afresh
        """Whether to train even where the package has the weights. An entry may set it."""
        self.frames_used = 0
        self.is_timed = True
        self._task, self._content, self._stream, self._access, self._metered = task, content, stream, access, metered

    @property
    def conditions(self) -> dict[str, Any]:
        """The scenario keys that shape these frames, defaults included. The SNR key holds the range [low, high]."""
        domain = self._content.domain
        return domain.effective() | {domain.snr_key: list(self._content.snr_db)}

    @cached_property
    def _kept_batch(self) -> Callable[[int], Batch]:
        """The link's batches on `device`, of which the recent ones are kept."""
        domain = self._content.domain
        draw: Callable[[int], Batch] = partial(self._simulate, domain)
        batches = math.ceil(self.frames / self._task.link(domain).batch_size)
        if self.device != "cpu" and batches >= LONG_TRAINING_BATCHES and sys.platform == "linux":  # it forks
            draw = DrawingAhead(draw, batches).batch
        return lru_cache(maxsize=24)(lambda index: draw(index).to(self.device, non_blocking=True))

    def close(self) -> None:
        """Frees the kept batches, which reference cycles would hold until a rare collection. Drawing still works."""
        vars(self).pop("_kept_batch", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept_batch"}

    def draw(self, count: int | None = None, start: int = 0, **framing: int) -> BatchType:
        """Frames `start` to `start + count`; by default, all `frames`. The same numbers give the same frames."""
        count = self.frames if count is None else count
        domain = self._content.domain
        if count < 1 or start < 0:
            raise ValueError(f"cannot draw {count} frames from frame {start}")
        if self._metered and start + count > self.frames:
            raise ValueError(f"frame {start + count} is past the target budget of {self.frames} frames")
        if refused := set(framing) - set(() if self._metered else domain.framing_keys):
            raise ValueError(f"{', '.join(sorted(refused))} cannot be chosen for these frames")
        self.frames_used = max(self.frames_used, start + count)
        domain = domain.model_copy(update=framing)
        with current_session().provenance.paused():
            return self._draw(domain, start, count, keep=not framing)

    def _draw(self, domain: Domain, start: int, count: int, *, keep: bool) -> BatchType:
        size = self._task.link(domain).batch_size
        # Frames of an entry's own length may be too long to keep.
        batch_at = self._kept_batch if keep else partial(self._simulate, domain)
        parts = []
        for index in range(start // size, (start + count - 1) // size + 1):
            current_session().alive()
            parts.append(batch_at(index)[max(start - index * size, 0) : start + count - index * size])
        return cast(BatchType, type(parts[0]).concatenate(parts).to(self.device))

    def batches(self, size: int, epochs: int = 1, frames: int | None = None) -> Sequence[BatchType]:
        """`epochs` passes over the first `frames` frames (by default all), `size` at a time, for `fit`."""
        return _Batches(self, size, epochs, self.frames if frames is None else frames)

    def trained_elsewhere(self, frames: int) -> None:
        """Declare that loaded weights were trained on `frames` of this data. The board then gives no training time."""
        self.frames_used, self.is_timed = max(self.frames_used, frames), False

    def train[Network: nn.Module](self, network: Network, recipe: Callable[..., None], **settings: Any) -> Network:
        """Call `recipe(network, self, **settings)`, or load the weights that this call of this entry gave before.

        The recipe is a plain function whose only effect is on the network's `state_dict`. Returns the network, on
        `device` and in evaluation mode.
        """
        return self._train(network, recipe, settings, shared=False)

    def train_shared[Network: nn.Module](
        self, network: Network, recipe: Callable[..., None], **settings: Any
    ) -> Network:
        """Like `train`, but all entries and parameters that make the same call share its weights."""
        return self._train(network, recipe, settings, shared=True)

    def _train[Network: nn.Module](
        self, network: Network, recipe: Callable[..., None], settings: dict[str, Any], shared: bool
    ) -> Network:
        if not inspect.isfunction(recipe) or recipe.__closure__:
            raise TypeError("the recipe must be a module-level function, with all it depends on passed as settings")
        session, seed = current_session(), derive_seed(self._stream, "training")

        def run(network: nn.Module, settings: dict[str, Any]) -> None:
            seed_everything(seed)
            recipe(network.train(), self, **settings)

        def notes() -> dict[str, Any]:
            what = f"{recipe.__name__} on {self._task.name}, {self._stream.domain} domain"
            return {"what": what, "frames": self.frames_used}

        network.to(self.device)
        if session.skips_recipes:
            return network.eval()
        data = self._task.name, self._content.identity(), self._stream, self._access
        training = Training(network, recipe, settings, run, data, self.profile, notes, shared)
        stored = None if self.afresh else load_shipped(training, session)
        if stored is None and session.cache:
            stored = (session.trainer or train_once)(training, session)
        if stored is None:
            run(network, settings)
        else:
            self.frames_used = max(self.frames_used, stored["frames"])
        # What follows must not depend on whether the weights were trained or loaded.
        seed_everything(derive_seed(seed, "trained"))
        network.zero_grad()
        return network.eval()

    def _simulate(self, domain: Domain, index: int) -> Batch:
        batch = self._task.link(domain).sample(self._stream, index, self._content.snr_db)
        return batch.visible(self._access, testing=False)


class _Batches[BatchType: Batch](Sequence[BatchType]):
    """Each step's batch follows from the step's number alone, so training can resume anywhere."""

    def __init__(self, data: TrainingData[BatchType], size: int, epochs: int, frames: int) -> None:
        self._data, self._size, self._epochs, self._frames = data, min(size, frames), epochs, frames
        self._steps = math.ceil(frames / self._size)

    def __len__(self) -> int:
        return self._epochs * self._steps

    def __getitem__(self, step: Any) -> Any:
        epoch, step = divmod(range(len(self))[step], self._steps)
        # The frames are independent, so order is no matter; each epoch only cuts them into other batches.
        start = (step * self._size + epoch) % self._frames
        before_end = min(self._size, self._frames - start)
        batch = self._data.draw(before_end, start)
        return (
            batch if before_end == self._size else batch.concatenate([batch, self._data.draw(self._size - before_end)])
        )
