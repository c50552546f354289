"""The life cycle of a neural receiver on any link: where its source model comes from, and training on the budget.

An entry derives from a strategy and then from a link's base class, which chooses the `Architecture`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from benchmark import Access, BadInput, TrainingData

from ._architecture import Architecture
from ._own_backbone import load_weights


class NeuralReceiver(ABC):
    frame_share: ClassVar[float] = 1 / 4
    uses_gpu: ClassVar[bool] = True
    fixed_cost: ClassVar[bool] = True

    architecture: Architecture
    network: nn.Module

    def __post_init__(self) -> None:  # noqa: B027
        """Checks the parameters."""

    @abstractmethod
    def choose_architecture(self, data: TrainingData[Any]) -> Architecture:
        """The backbone for `data`, which is the first that the entry trains on."""

    def build(self, data: TrainingData[Any]) -> None:
        """Make an untrained `network` for these samples."""
        self.architecture = self.choose_architecture(data)
        self.network = self.architecture.untrained(data)

    def receive(self, batch: Any) -> Tensor:
        self.architecture.check_fits(batch)
        return self.architecture.llrs(self.network, batch)

    def standalone(self, batch: Any) -> nn.Module:
        self.architecture.check_fits(batch)
        return self.architecture.standalone(self.network, batch)

    def describe(self) -> str:
        return self.architecture.describe()


@dataclass
class Pretrained(NeuralReceiver):
    """Starts from the source model, which all its subclasses share."""

    weights: str | None = None
    """A safetensors file of the backbone's `state_dict`, in the place of pre-training."""
    afresh: bool = False
    """Pre-train even where the package has weights for the source."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights and not Path(self.weights).is_file():
            raise BadInput(f"weights: there is no file {self.weights}. Check the path.")
        if self.weights and self.afresh:
            raise BadInput("afresh: it asks for pre-training, and weights replaces it. Keep one of them.")

    def pretrain(self, source: TrainingData[Any]) -> None:
        self.architecture, self.origin = self.choose_architecture(source), ""
        source.afresh |= self.afresh
        if self.weights:
            self.start_from_file(self.weights, source)
        elif not source.afresh and (shipped := self.architecture.shipped(source)):
            network, note = shipped
            self.network, self.origin = network.to(source.device).eval(), f"; {note}"
        else:
            self.network = self.architecture.trained(source, is_source=True)

    def start_from_file(self, file: str, source: TrainingData[Any]) -> None:
        self.network = self.architecture.untrained(source)
        load_weights(self.network, file)
        self.network.to(source.device).eval()
        with torch.no_grad():
            self.origin = f"; own weights, {self.architecture.source_verdict(self.network, file, source)}"

    def describe(self) -> str:
        return super().describe() + self.origin


@dataclass
class OnBudget(NeuralReceiver):
    """Trains on the target budget. A strategy only says, in `prepare`, which layers exist and which may move."""

    epochs: Annotated[int, Field(ge=1)] | None = None
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    """Left out, these two follow the backbone's recipe."""

    access: ClassVar[Access] = Access.LABELLED

    @abstractmethod
    def prepare(self, target: TrainingData[Any]) -> None:
        """Leave in `network` what is to be trained."""

    def adapt(self, target: TrainingData[Any]) -> None:
        self.prepare(target)
        self.architecture.check_fits(target.draw(1))
        self.learn(target, self.architecture.recipe.on_budget(target.frames, self.epochs, self.learning_rate))

    def learn(self, target: TrainingData[Any], settings: dict[str, Any]) -> None:
        target.train(self.network, self.architecture.learn, **settings)
