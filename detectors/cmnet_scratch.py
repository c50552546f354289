"""CMNet with no offline training: every layer starts at random, and learns from each frame's pilots."""

import torch
from torch import Tensor
from torch.nn import functional

from benchmark import Frames, sample_covariance

from ._cmnet import Augmentation, CmNet, PilotTraining, as_images, standardiser


class CmnetScratch(PilotTraining):
    def adapt(self, frames: Frames) -> None:
        augmentation = Augmentation.draw(
            frames, self.examples, self.augmentation_variance, torch.Generator().manual_seed(0)
        )
        self.networks = []
        for samples, bits in zip(frames.pilot_samples, frames.pilot_bits, strict=True):
            torch.manual_seed(0)  # so that a frame's result does not depend on its place in the batch
            network = CmNet(samples.shape[1]).to(samples.device)
            self._train(network, *augmentation.examples(samples, bits))
            self.networks.append(
                (network.eval(), *standardiser(network.frozen_features(as_images(sample_covariance(samples)))))
            )

    def _train(self, network: CmNet, images: Tensor, labels: Tensor) -> None:
        adam = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        for chosen in torch.cat([torch.randperm(len(labels)) for _ in range(self.epochs)]).split(self.batch_size):
            features = network.features(images[chosen])
            mean, factor = standardiser(features)
            adam.zero_grad()
            functional.binary_cross_entropy_with_logits(
                network.classify((features - mean) * factor), labels[chosen]
            ).backward()
            adam.step()

    @torch.no_grad()
    def detect(self, frames: Frames) -> Tensor:
        pairs = zip(self.networks, as_images(sample_covariance(frames.data_samples)), strict=True)
        return torch.stack(
            [net.classify((net.frozen_features(images) - mean) * factor) for (net, mean, factor), images in pairs]
        )
