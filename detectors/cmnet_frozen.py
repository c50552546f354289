"""CMNet as it leaves offline training, with no use of the pilots."""

from torch import Tensor

from benchmark import Access, Frames, sample_covariance

from ._cmnet import Pretrained, as_images


class CmnetFrozen(Pretrained):
    access = Access.NONE
    frame_share = 1 / 4

    def detect(self, frames: Frames) -> Tensor:
        self.check_fits(frames.data_samples)
        features = self.network.frozen_features(as_images(sample_covariance(frames.data_samples)))
        return self.network.classify(features.flatten(0, 1)).view(len(frames), -1)
