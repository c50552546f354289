"""Freezes the source model, and trains only an added block and a new output layer.

"Feature Extraction" in Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".
"""

from dataclasses import dataclass

from benchmark import Grids, TrainingData

from ._surgery import extend
from ._transfer import OnBudget, Pretrained


@dataclass
class FeatureExtraction(OnBudget, Pretrained):
    def prepare(self, target: TrainingData[Grids]) -> None:
        self.network.requires_grad_(False)
        extend(self.network, target.draw(1).bits_per_symbol)
