"""The frames that an entry trains on."""

import inspect
import itertools
import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from torch import nn

from ..access import Access
from ..hashing import Stream, derive_seed, digest
from ..tasks.batch import Batch
from ..tasks.task import Domain, Task, TrainingSet
from .seeding import seed_everything
from .session import current_session
from .sources import harness_hash, source_hash
from .weights import save_tensors, tensors_hash

BatchType = TypeVar("BatchType", bound=Batch)
Network = TypeVar("Network", bound=nn.Module)


class TrainingData(Generic[BatchType]):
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
    ) -> None:
        self.frames = content.frames
        """The target domain's budget, or the amount of source data that the profile suggests."""
        self.profile = profile
        self.device = device
        self.frames_used = 0
        self._task, self._content, self._stream, self._access, self._metered = task, content, stream, access, metered

    @property
    def conditions(self) -> dict[str, Any]:
        """The scenario keys that shape these frames, defaults included. The SNR key holds the range [low, high]."""
        domain = self._content.domain
        return domain.effective() | {domain.snr_key: list(self._content.snr_db)}

    @cached_property
    def _link_batch(self) -> Callable[[Domain, int], Batch]:
        return lru_cache(maxsize=24)(self._simulate)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_link_batch"}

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
        size = self._task.link(domain).batch_size
        batch_at = self._simulate if framing else self._link_batch  # such frames may be too long to keep
        parts = [
            batch_at(domain, index)[max(start - index * size, 0) : start + count - index * size]
            for index in range(start // size, (start + count - 1) // size + 1)
        ]
        return cast(BatchType, type(parts[0]).concatenate(parts).to(self.device))

    def batches(self, size: int, epochs: int = 1, frames: int | None = None) -> Sequence[BatchType]:
        """`epochs` passes over the first `frames` frames (by default all), `size` at a time, for `fit`."""
        return _Batches(self, size, epochs, self.frames if frames is None else frames)

    def train(self, network: Network, recipe: Callable[..., None], **settings: Any) -> Network:
        """Call `recipe(network, self, **settings)`, or load the weights that this very call gave before.

        The recipe is a plain function whose only effect is on the network's `state_dict`. Entries and scenarios that
        make the same call share its result. Returns the network, on `device` and in evaluation mode.
        """
        if not inspect.isfunction(recipe) or recipe.__closure__:
            raise TypeError("the recipe must be a module-level function, with all it depends on passed as settings")
        session = current_session()
        network.to(self.device)
        seed = derive_seed(self._stream, "training")
        seed_everything(seed)
        if session.cache is None:
            recipe(network.train(), self, **settings)
        else:
            self._train_once(
                session.cache / f"{self._key(network, recipe, settings)}.safetensors", network, recipe, settings
            )
        # What follows must not depend on whether the weights were trained or loaded.
        seed_everything(derive_seed(seed, "trained"))
        network.zero_grad()
        return network.eval()

    def _train_once(
        self, path: Path, network: nn.Module, recipe: Callable[..., None], settings: dict[str, Any]
    ) -> None:
        session = current_session()
        path.parent.mkdir(parents=True, exist_ok=True)
        with session.lock(path):
            if stored := session.load(path):
                state, notes = stored
                network.load_state_dict(state)
                self.frames_used = max(self.frames_used, notes["frames"])
                session.losses += notes["losses"]
                session.saved_seconds += notes["seconds"]
                return
            fits, started = len(session.losses), time.process_time() + session.saved_seconds
            session.checkpoints = (path.with_suffix(f".{number}.checkpoint") for number in itertools.count())
            try:
                recipe(network.train(), self, **settings)
            finally:
                session.checkpoints = None
            notes = {
                "what": f"{recipe.__name__} on {self._task.name}, {self._stream.domain} domain",
                "frames": self.frames_used,
                "losses": session.losses[fits:],
                "seconds": time.process_time() + session.saved_seconds - started,
            }
            save_tensors(path, network.state_dict(), notes)
            for checkpoint in path.parent.glob(f"{path.stem}.*.checkpoint"):
                checkpoint.unlink()

    def _key(self, network: nn.Module, recipe: Callable[..., None], settings: dict[str, Any]) -> str:
        classes = {type(module) for module in network.modules()}
        functions = [recipe, *(item for cls in classes for base in cls.__mro__ for item in vars(base).values())]
        files = {
            f.__code__.co_filename for f in functions if inspect.isfunction(f) and not f.__module__.startswith("torch.")
        }
        code = source_hash(Path(file) for file in files if Path(file).is_file())
        options = [
            {name: repr(value) for name, value in vars(module).items() if name[0] != "_" and name != "training"}
            for module in network.modules()
        ]
        return digest(
            (code, recipe.__qualname__, settings, harness_hash(), current_session().hardware),
            (repr(network), options, [parameter.requires_grad for parameter in network.parameters()]),
            tensors_hash(dict(network.named_buffers()) | dict(network.named_parameters())),
            (self._task.name, self._content.identity(), self._stream, self._access, self.profile),
        )

    def _simulate(self, domain: Domain, index: int) -> Batch:
        current_session().alive()
        batch = self._task.link(domain).sample(self._stream, index, self._content.snr_db)
        return batch.visible(self._access, testing=False)


class _Batches(Sequence[BatchType]):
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
