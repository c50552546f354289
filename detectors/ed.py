"""Energy detector with the true channel and its optimal threshold.

The threshold lies where the energy's densities under the two hypotheses cross, on whichever side reflection moves it.
Each density is the shifted gamma distribution that has the energy's exact mean, variance and skew.
"""

import torch
from torch import Tensor

from benchmark import Access, Detector, Frames, power

LEAST_SKEWNESS = 1e-5


class EnergyDetector(Detector):
    access = Access.CHANNEL
    whole_frame = False

    def detect(self, frames: Frames) -> Tensor:
        variance = frames.noise_variance.double()[:, None]
        energy = torch.view_as_real(frames.data_samples).square().sum((2, 3, 4)) / variance
        direct = frames.direct_channel.to(torch.complex128)
        snr = torch.stack([power(direct).sum(-1), power(direct + frames.backscatter_channel).sum(-1)]) / variance
        mean, second, third = _cumulants(frames, snr)
        # A gamma distribution leans to the right. At a high SNR the energy of some QAM sources leans to the left.
        third = third.maximum(LEAST_SKEWNESS * second**1.5)
        scale = third / (2 * second)
        shape = second / scale.square()
        shift = mean - shape * scale
        # The true densities have no edge; below the fitted ones' the decision stays what it is there.
        edges = shift + 1e-6 * shape * scale
        excess = (energy.maximum(edges.amax(0).minimum(mean.amin(0))).maximum(edges) - shift) / scale
        log_density = (shape - 1) * excess.log() - excess - shape.lgamma() - scale.log()
        return log_density[1] - log_density[0]


def _cumulants(frames: Frames, snr: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first three cumulants of a symbol's energy, in noise variances, at a total `snr` over the antennas."""
    antennas, samples = frames.data_samples.shape[2:]
    spread, skew = 1.0, 2.0  # the second and third cumulants of |s|^2, here of a Gaussian source
    if frames.constellation is not None:
        deviation = power(frames.constellation) - 1
        spread, skew = float(deviation.square().mean()), float(deviation.pow(3).mean())
    return (
        samples * (antennas + snr),
        samples * (antennas + 2 * snr + spread * snr**2),
        samples * (2 * antennas + 6 * snr + 6 * spread * snr**2 + skew * snr**3),
    )
