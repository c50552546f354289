"""Freezes the first two layers, adds a block and a new output layer, and fine-tunes the rest.

"Fine Tuning +" in Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from benchmark import Grids, TrainingData

from ._surgery import extend, layers
from ._transfer import OnBudget, Pretrained


@dataclass
class PartialFinetune(OnBudget, Pretrained):
    frozen_layers: Annotated[int, Field(ge=0)] = 2

    def prepare(self, target: TrainingData[Grids]) -> None:
        for layer in layers(self.network)[: self.frozen_layers]:
            layer.requires_grad_(False)
        extend(self.network, target.draw(1).bits_per_symbol)
