"""CMNet with deep transfer learning: frozen convolutions, and dense layers fine-tuned on each frame's pilots.

Algorithm 1 of Liu, Wei, Ng, Yuan and Liang, "Deep Transfer Learning for Signal Detection in Ambient Backscatter
Communications".
"""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from torch.optim.adam import adam

from benchmark import Frames, TrainingData, sample_covariance

from ._cmnet import (
    FEATURE_DROPOUT,
    HIDDEN_DROPOUT,
    Augmentation,
    CmNet,
    PilotTraining,
    Pretrained,
    as_images,
    standardiser,
)

ADAM_DEFAULTS: Any = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0, "amsgrad": False, "maximize": False}


@dataclass
class CmnetDtl(PilotTraining, Pretrained):
    dense_start: Literal["pretrained", "random"] = "random"
    """The paper's text fine-tunes the dense layers; its Algorithm 1 starts them at random."""

    def pretrain(self, source: TrainingData[Frames]) -> None:
        super().pretrain(source)
        self.network.hidden.requires_grad_()
        self.network.scores.requires_grad_()

    def adapt(self, frames: Frames) -> None:
        if self.dense_start == "random":
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                self.network.renew_dense_layers(frames.pilot_samples.shape[2])
            self.network.to(frames.pilot_bits.device)
        self.check_fits(frames.pilot_samples)
        generator = torch.Generator().manual_seed(0)
        augmentation = Augmentation.draw(frames, self.examples, self.augmentation_variance, generator)
        steps = self._draw_steps(augmentation.noise.shape[:2].numel(), generator, frames.pilot_bits.device)
        self.heads = []
        for samples, bits in zip(frames.pilot_samples, frames.pilot_bits, strict=True):
            images, labels = augmentation.examples(samples, bits)
            self.heads.append(DenseHead(self.network))
            self.heads[-1].fine_tune(self.network.frozen_features(images), labels, steps, self.learning_rate)

    def detect(self, frames: Frames) -> Tensor:
        pairs = zip(self.heads, as_images(sample_covariance(frames.data_samples)), strict=True)
        return torch.stack([head.llr(self.network.frozen_features(images)) for head, images in pairs])

    def _draw_steps(self, examples: int, generator: torch.Generator, device: torch.device) -> list[tuple[Tensor, ...]]:
        """Each step's examples and dropout masks. Drawing them costs more than a step, so all frames share them."""

        def mask(width: int, rate: float) -> Tensor:
            return torch.rand(examples, width, generator=generator).ge_(rate).div_(1 - rate)

        steps: list[tuple[Tensor, ...]] = []
        for _ in range(self.epochs):
            epoch = (
                torch.randperm(examples, generator=generator),
                mask(self.network.hidden.in_features, FEATURE_DROPOUT),
                mask(self.network.hidden.out_features, HIDDEN_DROPOUT),
            )
            steps += zip(*(part.to(device).split(self.batch_size) for part in epoch), strict=True)
        return steps


class DenseHead:
    """One frame's copy of the dense layers. At this size autograd's bookkeeping outweighs the arithmetic."""

    def __init__(self, network: CmNet) -> None:
        self.weights = [p.detach().clone() for p in (*network.hidden.parameters(), *network.scores.parameters())]

    def llr(self, features: Tensor) -> Tensor:
        first, first_bias, second, second_bias = self.weights
        features = (features - self.mean) * self.factor
        scores = torch.addmm(second_bias, torch.addmm(first_bias, features, first.T).relu_(), second.T)
        return scores[:, 0] - scores[:, 1]

    def fine_tune(self, features: Tensor, labels: Tensor, steps: list[tuple[Tensor, ...]], rate: float) -> None:
        first, first_bias, second, second_bias = self.weights
        self.mean, self.factor = standardiser(features)
        features = features.sub_(self.mean).mul_(self.factor)
        means, squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))
        counts = [torch.zeros((), device=features.device) for _ in self.weights]
        signs = torch.tensor([1.0, -1.0], device=features.device)
        for chosen, feature_mask, hidden_mask in steps:
            inputs = features.index_select(0, chosen).mul_(feature_mask)
            hidden = torch.addmm(first_bias, inputs, first.T).relu_().mul_(hidden_mask)
            direction = signs @ second
            error = ((hidden @ direction + signs @ second_bias).sigmoid_() - labels[chosen]) / len(chosen)
            back = hidden.sign().mul_(hidden_mask).mul_(torch.outer(error, direction))
            gradients = [back.T @ inputs, back.sum(0), torch.outer(signs, error @ hidden), signs * error.sum()]
            adam(self.weights, gradients, means, squares, [], counts, fused=True, lr=rate, **ADAM_DEFAULTS)
