"""Linear support vector machine on per-antenna energies, trained on each frame's pilots.

The baseline of Liu, Wei, Ng, Yuan and Liang, who name no kernel or scaling.
"""

from dataclasses import dataclass

import numpy as np
import sklearn
import torch
from numpy.typing import NDArray
from sklearn.svm import SVC
from torch import Tensor

from benchmark import Detector, Frames


@dataclass
class Svm(Detector):
    penalty: float = 0.03
    """C, for features of unit variance."""

    whole_frame = False

    def adapt(self, frames: Frames) -> None:
        amplitudes, bits = _amplitudes(frames.pilot_samples), frames.pilot_bits.cpu().numpy()
        self.centre = amplitudes.mean(1, keepdims=True)
        scaling = _scaling(amplitudes, bits)
        features = (amplitudes - self.centre) @ scaling
        # Ten examples take libsvm microseconds; scikit-learn's checks take far longer.
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            machines = [
                SVC(kernel="linear", C=self.penalty, random_state=0).fit(*pair)
                for pair in zip(features, bits, strict=True)
            ]
        self.weights = scaling @ np.stack([machine.coef_.T for machine in machines])  # [F, M, 1]
        self.bias = np.stack([machine.intercept_ for machine in machines])

    def detect(self, frames: Frames) -> NDArray[np.float64]:
        return ((_amplitudes(frames.data_samples) - self.centre) @ self.weights)[..., 0] + self.bias


def _amplitudes(samples: Tensor) -> NDArray[np.float64]:
    """[F, T, M] square roots of the energies, which are equally noisy at strong and at weak antennas."""
    return torch.linalg.vector_norm(torch.view_as_real(samples).flatten(3), dim=3).double().cpu().numpy()


def _scaling(amplitudes: NDArray[np.float64], bits: NDArray[np.float32]) -> NDArray[np.float64]:
    """[F, M, M]. A source of varying power moves all antennas together, so that direction gets a scale of its own."""
    antennas = amplitudes.shape[2]
    same_class = bits[:, :, None] == bits[:, None]
    scatter = amplitudes - same_class @ amplitudes / same_class.sum(2, keepdims=True)
    mean = amplitudes.mean(1, keepdims=True)
    along = mean.mT @ mean / (mean @ mean.mT)
    across = np.eye(antennas) - along

    def variance(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.square(values).sum(2, keepdims=True).mean(1, keepdims=True)

    noise = variance(scatter @ across) / max(antennas - 1, 1) + 1e-12 * variance(mean)
    whitening = across / np.sqrt(noise) + along / np.sqrt(np.maximum(variance(scatter @ along), noise))
    return whitening / np.sqrt(variance((amplitudes - mean) @ whitening) / antennas + 1e-12)
