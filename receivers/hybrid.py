"""A learned mixture-of-Gaussians channel estimator, refined with the data symbols, and adapted on the target budget."""

from benchmark import Grids, TrainingData

from .hybrid_frozen import HybridFrozen


class Hybrid(HybridFrozen):
    def adapt(self, target: TrainingData[Grids]) -> None:
        self.prior.requires_grad_()
        self.learn(target)
