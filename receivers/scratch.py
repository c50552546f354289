"""The network trained from random weights on the target budget alone.

"Without TL" in Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".
"""

from benchmark import Grids, TrainingData

from ._transfer import OnBudget


class Scratch(OnBudget):
    def prepare(self, target: TrainingData[Grids]) -> None:
        self.build(target)
