"""Fine-tunes every layer of the source model.

"Fine Tuning" in Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".
The output layer is replaced when the modulation changes, and the input layer when the antennas do.
"""

from dataclasses import dataclass

from benchmark import Grids, TrainingData

from ._surgery import convolutions, match_modulation, resized
from ._transfer import NETWORKS, OnBudget, Pretrained


@dataclass
class FullFinetune(OnBudget, Pretrained):
    def prepare(self, target: TrainingData[Grids]) -> None:
        grids = target.draw(1)
        match_modulation(self.network, grids.bits_per_symbol)
        antennas = grids.y.shape[1]
        if antennas != self.antennas and self.backbone in NETWORKS:
            name, first = next(iter(convolutions(self.network).items()))
            planes = (first.in_channels - 1) // self.antennas * antennas + 1  # one plane is the noise level
            self.network.set_submodule(name, resized(first, inputs=planes))
            self.antennas = antennas
