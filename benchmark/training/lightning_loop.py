"""The Lightning loop behind `fit`, with checkpoints that hold no pickles."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import Tensor, nn

from ..core.files import SAVE_SECONDS
from ..core.hashing import derive_seed
from ..core.seeding import seed_everything
from .session import current_session

WARM_UP = 0.03
LOSS_POINTS = 100


class Fitting(lightning.LightningModule):
    def __init__(
        self, network: nn.Module, loss: Callable[[Any, Any], Tensor], batches: Sequence[Any], rate: float, decay: bool
    ) -> None:
        super().__init__()
        self.network = network
        self._loss, self._batches, self._rate, self._decay = loss, batches, rate, decay
        self._session = current_session()
        self._checkpoint = next(self._session.checkpoints) if self._session.checkpoints else None
        self._adam = torch.optim.Adam([p for p in network.parameters() if p.requires_grad], rate, foreach=True)
        self._seed = int(torch.randint(2**62, ()))
        self._done = 0
        self._curve: list[tuple[int, float]] = []
        self._recent: list[Tensor] = []
        self._started, self._saved_at = time.process_time(), time.monotonic()

    def run(self) -> None:
        self._resume()
        device = next(self.network.parameters()).device
        logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
        if self._done < len(self._batches):
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="lightning")
                trainer = lightning.Trainer(
                    accelerator=device.type,
                    devices=1,
                    max_epochs=1,
                    barebones=True,
                    plugins=[LightningEnvironment()],  # or it takes a Slurm job for a distributed training run
                )
                trainer.fit(self, range(self._done, len(self._batches)))
            self._save()
        self.network.to(device)  # Lightning leaves it on the CPU
        self._session.losses.append(self._curve)
        self._reseed("done")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self._adam

    def training_step(self, step: int) -> Tensor:
        self._reseed(step)
        position = (step + 0.5) / len(self._batches)
        factor = min(position / WARM_UP, (1 + math.cos(math.pi * position)) / 2) if self._decay else 1
        self._adam.param_groups[0]["lr"] = self._rate * factor
        loss = self._loss(self.network, self._batches[step])
        self._recent.append(loss.detach())
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        self._done += 1
        self._session.alive()
        steps = len(self._batches)
        if self._done % math.ceil(steps / LOSS_POINTS) == 0 or self._done == steps:
            mean = float(torch.stack(self._recent).mean())
            if not math.isfinite(mean):
                raise FloatingPointError(f"the training loss is {mean} by step {self._done}; lower the learning rate")
            self._curve.append((self._done, mean))
            self._recent.clear()
            self._session.progress(self._done, steps)
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _reseed(self, moment: int | str) -> None:
        """Randomness that follows from the step alone makes a resumed run equal to an undisturbed one."""
        seed_everything(derive_seed(self._seed, moment))

    def _save(self) -> None:
        if self._checkpoint:
            tensors = {f"network {name}": value for name, value in self.network.state_dict().items()}
            for index, moments in self._adam.state_dict()["state"].items():
                tensors |= {f"{index} {name}": value for name, value in moments.items()}
            notes = {"done": self._done, "curve": self._curve, "seconds": time.process_time() - self._started}
            self._session.save(self._checkpoint, tensors, notes)
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        if not (self._checkpoint and (stored := self._session.load(self._checkpoint))):
            return
        tensors, notes = stored
        owners: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            owner, name = key.split(" ", 1)
            owners.setdefault(owner, {})[name] = value
        self.network.load_state_dict(owners.pop("network"))
        moments = {int(index): state for index, state in owners.items()}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
        self._done, self._curve = notes["done"], notes["curve"]
        self._started -= notes["seconds"]
        self._session.saved_seconds += notes["seconds"]
