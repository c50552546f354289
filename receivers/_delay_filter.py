"""A filter in the delay domain, whose gains a small convolutional network sets for each grid."""

import torch
from torch import Tensor, nn

from benchmark import power

# In cycles per subcarrier. They tell the convolutions where on the delay axis they are, finely around zero.
DELAY_SCALES = (0.01, 0.05, 0.25)
# Before training, a tap passes by half where its power is e^3 times that of the noise.
STARTING_THRESHOLD = 3.0


class DelayFilter(nn.Module):
    """Denoises frequency responses x as F diag(g) F^H x, where F is the DFT and g = CNN(|F^H x|^2 / noise).

    That is a Wiener filter for a power delay profile which is inferred from x itself, as in Neumann, Wiese and
    Utschick, "Learning the MMSE Channel Estimator", IEEE Transactions on Signal Processing, 2018. All antennas share
    the weights, and each sees their mean profile beside its own, so any number of antennas or subcarriers will do.
    """

    def __init__(self, modes: int, width: int) -> None:
        super().__init__()
        self.near = nn.Conv1d(2 * modes + len(DELAY_SCALES) + 1, width, 5, padding="same")
        self.far = nn.Conv1d(width, width, 5, padding="same", dilation=2)
        self.overall = nn.Linear(width, width)
        self.gains = nn.Conv1d(width, modes, 1)
        self.variance = nn.Linear(width, 1)

    def forward(self, responses: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """From `responses` [B, A, modes, L] with `noise` of variance [B, 1, modes or 1, 1], the filtered responses and
        [B, A, 1, 1]: the factor by which their error, and whatever else disturbs, raises the told noise variance."""
        grids, antennas, _, length = responses.shape
        taps = torch.fft.fftshift(torch.fft.ifft(responses, norm="ortho"), -1)
        delays = torch.fft.fftshift(torch.fft.fftfreq(length, device=taps.device))
        snr = power(taps) / noise
        own_profile, mean_profile = snr.log1p(), snr.mean(1, keepdim=True).log1p()
        positions = torch.stack([(delays / scale).tanh() for scale in DELAY_SCALES])
        planes = (own_profile, mean_profile, positions, noise[:, :, :1].log() / 2)
        inputs = torch.cat([plane.expand(grids, antennas, -1, length) for plane in planes], 2)

        hidden = self.near(inputs.flatten(0, 1)).relu()  # [B x A, width, L]
        hidden = hidden + (self.far(hidden) + self.overall(hidden.mean(2))[..., None]).relu()
        gains = (own_profile - STARTING_THRESHOLD + self.gains(hidden).view_as(snr)).sigmoid()
        factor = self.variance(hidden.mean(2)).exp().view(grids, antennas, 1, 1)
        return torch.fft.fft(torch.fft.ifftshift(taps * gains, -1), norm="ortho"), factor
