"""The source model, unchanged.

"Model transfer" in Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".
Under another modulation it keeps its output layer: the bits that both modulations have, the signs first, get its LLRs,
and the others get 0.
"""

from benchmark import Grids, TrainingData

from ._transfer import Pretrained


class NoTransfer(Pretrained):
    def pretrain(self, source: TrainingData[Grids]) -> None:
        super().pretrain(source)
        self.network.requires_grad_(False)
