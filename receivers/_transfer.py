"""What the neural receivers share: a backbone, and how it is trained and called."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from benchmark import BadInput, Grids, NotSupported, Receiver, TrainingData, fit

from ._resnet import CompactResNet, PaperResNet

# Grids that go through a network at once on a CPU; more would leave the cache.
CPU_CHUNK = 4


@dataclass(frozen=True)
class Recipe:
    network: type[nn.Module]
    batch_size: int
    learning_rate: float
    decay: bool
    target_epochs: int
    fewest_steps: int
    """A small budget is repeated until it makes this many steps."""


RECIPES = {
    "paper": Recipe(PaperResNet, batch_size=128, learning_rate=1e-3, decay=False, target_epochs=1, fewest_steps=1),
    "compact": Recipe(CompactResNet, batch_size=4, learning_rate=6e-3, decay=True, target_epochs=2, fewest_steps=200),
}


def llr_of(network: nn.Module, grids: Grids) -> Tensor:
    """[B, n]. An output layer for another modulation gives the bits that both have, and 0 for the others."""
    planes = network(grids.y, grids.noise_variance, grids.pilots).float()
    planes = functional.pad(planes, (0, 0, 0, 0, 0, grids.bits_per_symbol - planes.shape[1]))
    return grids.on_data(planes).mT.flatten(1)


def bit_loss(network: nn.Module, grids: Grids) -> Tensor:
    return functional.binary_cross_entropy_with_logits(llr_of(network, grids), grids.bits)


def learn(network: nn.Module, data: TrainingData[Grids], size: int, epochs: int, rate: float, decay: bool) -> None:
    fit(network, bit_loss, data.batches(size, epochs), rate, decay=decay)


@dataclass
class NeuralReceiver(Receiver):
    backbone: str = "auto"
    """`paper` or `compact`; `auto` is the paper's in the `paper` profile."""

    frame_share = 1 / 4

    def __post_init__(self) -> None:
        if self.backbone not in ("auto", *RECIPES):
            raise BadInput(f"backbone: '{self.backbone}' is unknown. Use paper or compact.")

    def build(self, data: TrainingData[Grids]) -> None:
        """Make an untrained `network` for these grids."""
        if self.backbone == "auto":
            self.backbone = "paper" if data.profile == "paper" else "compact"
        self.recipe = RECIPES[self.backbone]
        grids = data.draw(1)
        _, self.antennas, symbols, self.subcarriers = grids.y.shape
        self.network = self.recipe.network(self.antennas, (symbols, self.subcarriers), grids.bits_per_symbol)

    def train_in_full(self, data: TrainingData[Grids]) -> None:
        """One pass over the source-sized `data`, from random weights."""
        self.build(data)
        data.train(self.network, learn, **self.settings(epochs=1, rate=self.recipe.learning_rate))

    def settings(self, epochs: int, rate: float) -> dict[str, Any]:
        return {"size": self.recipe.batch_size, "epochs": epochs, "rate": rate, "decay": self.recipe.decay}

    def check_fits(self, grids: Grids) -> None:
        _, antennas, _, subcarriers = grids.y.shape
        if antennas != self.antennas:
            raise NotSupported(f"its input layer was trained for {self.antennas} antennas, not {antennas}")
        if self.backbone == "paper" and subcarriers != self.subcarriers:
            raise NotSupported(f"its normalisation was trained for {self.subcarriers} subcarriers, not {subcarriers}")

    def receive(self, grids: Grids) -> Tensor:
        self.check_fits(grids)
        size = CPU_CHUNK if grids.y.device.type == "cpu" else len(grids)
        return torch.cat([llr_of(self.network, grids[start : start + size]) for start in range(0, len(grids), size)])

    def describe(self) -> str:
        return f"{self.backbone} ResNet"


@dataclass
class Pretrained(NeuralReceiver):
    """Starts from the source model, which all its subclasses share."""

    def pretrain(self, source: TrainingData[Grids]) -> None:
        self.train_in_full(source)


@dataclass
class OnBudget(NeuralReceiver):
    """Trains on the target budget. A strategy only says, in `prepare`, which layers exist and which may move."""

    epochs: Annotated[int, Field(ge=1)] | None = None
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    """Left out, these two follow the backbone's recipe."""

    training = staticmethod(learn)

    def prepare(self, target: TrainingData[Grids]) -> None:
        raise NotImplementedError

    def adapt(self, target: TrainingData[Grids]) -> None:
        self.prepare(target)
        self.check_fits(target.draw(1))
        recipe = self.recipe
        epochs = max(
            recipe.target_epochs, math.ceil(recipe.fewest_steps / math.ceil(target.frames / recipe.batch_size))
        )
        settings = self.settings(self.epochs or epochs, self.learning_rate or recipe.learning_rate)
        target.train(self.network, self.training, **settings)
