"""The two backbones. Each maps (y [B, A, S, K], noise variance [B], pilots [S, K]) to LLRs [B, bits, S, K]."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._winograd import WinogradConv2d

# The subcarriers that each of the compact network's channel estimates is averaged over.
SMOOTHING_WIDTHS = (3, 9, 27)
# What layer_norm adds to the variance.
EPSILON = 1e-5


class ResidualBlock(nn.Module):
    """Twice normalisation, ReLU and a 3 x 3 convolution, around a skip connection."""

    def __init__(self, norms: list[nn.Module], convolution: Callable[[], nn.Conv2d]) -> None:
        super().__init__()
        self.norms = nn.ModuleList(norms)
        self.convolutions = nn.ModuleList(convolution() for _ in norms)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            # Not in place: on the view that `normalised` returns, that makes the gradient many times slower.
            hidden = convolution(norm(hidden).relu())
        return inputs + hidden


class GridNorm(nn.GroupNorm):
    """Normalises each grid over channels, symbols and subcarriers, with one gain and bias for each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__(1, channels)

    def forward(self, input: Tensor) -> Tensor:
        # torch 2.13 crashes in the backward pass of a channels-last input that needs no gradient.
        behind_frozen_layers = self.training and self.weight.requires_grad and not input.requires_grad
        return super().forward(input.detach().requires_grad_() if behind_frozen_layers else input)


def compact_block(channels: int, dilation: tuple[int, int] = (1, 1)) -> ResidualBlock:
    convolution = partial(nn.Conv2d, channels, channels, 3, padding=dilation, dilation=dilation)
    return ResidualBlock([GridNorm(channels) for _ in range(2)], convolution)


def paper_block(norms: list[nn.Module]) -> ResidualBlock:
    return ResidualBlock(norms, partial(WinogradConv2d, PaperResNet.CHANNELS))


def normalised(planes: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Layer normalisation of each grid of `planes` [B, C, S, K], with a `gain` and a `bias` of [C, S, K or 1].

    It works in the channels-last order that the convolutions are fastest in, and so moves no data.
    """
    values = planes.movedim(1, -1)
    shape = values.shape[1:]
    gain, bias = gain.movedim(0, -1), bias.movedim(0, -1)
    if not values.is_cuda:
        return functional.layer_norm(values, shape, gain.expand(shape), bias.expand(shape)).movedim(-1, 1)
    # CUDA's layer_norm gives each grid to one block of threads, which leaves most of a GPU idle.
    variance, mean = torch.var_mean(values, (1, 2, 3), correction=0, keepdim=True)
    scale, gain, bias = (each.to(values.dtype) for each in ((variance + EPSILON).rsqrt(), gain, bias))
    return torch.addcmul(bias, (values - mean) * scale, gain).movedim(-1, 1)


class PositionNorm(nn.LayerNorm):
    """The paper's layer normalisation, with a gain and a bias [C, S, K] for each channel and position."""

    def __init__(self, channels: int, grid: tuple[int, int]) -> None:
        super().__init__([channels, *grid])
        self.weight = nn.Parameter(torch.ones(*grid, channels).movedim(-1, 0))
        self.bias = nn.Parameter(torch.zeros(*grid, channels).movedim(-1, 0))

    def forward(self, input: Tensor) -> Tensor:
        return normalised(input, self.weight, self.bias)


class PaperResNet(nn.Module):
    """The network of Uyoata and Adeogun, "On Transfer Learning for a Fully Convolutional Deep Neural SIMO Receiver".

    Their Table I says 256 channels, but all their parameter counts come out with 128.
    """

    CHANNELS = 128

    def __init__(self, antennas: int, grid: tuple[int, int], bits_per_symbol: int) -> None:
        super().__init__()
        self.grid = grid
        self.stem = nn.Conv2d(2 * antennas + 1, self.CHANNELS, 3, padding=1)
        self.blocks = nn.Sequential(*(self.new_block() for _ in range(4)))
        self.head = nn.Conv2d(self.CHANNELS, bits_per_symbol, 3, padding=1)

    def new_block(self) -> ResidualBlock:
        block = paper_block([PositionNorm(self.CHANNELS, self.grid) for _ in range(2)])
        return block.to(memory_format=torch.channels_last)

    def forward(self, y: Tensor, noise_variance: Tensor, pilots: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(input_planes(y, noise_variance))))


class CompactResNet(nn.Module):
    """The same six layers, a hundred times smaller. It learns on a CPU because it is handed channel estimates."""

    CHANNELS = 24

    def __init__(self, antennas: int, grid: tuple[int, int], bits_per_symbol: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d((2 + 4 * len(SMOOTHING_WIDTHS)) * antennas + 1, self.CHANNELS, 3, padding=1)
        dilations = ((1, 1), (2, 2), (3, 4), (1, 1))
        self.blocks = nn.Sequential(*(compact_block(self.CHANNELS, dilation) for dilation in dilations))
        self.head = nn.Conv2d(self.CHANNELS, bits_per_symbol, 3, padding=1)

    def forward(self, y: Tensor, noise_variance: Tensor, pilots: Tensor) -> Tensor:
        estimates = [smoothed_estimate(y, pilots, width) for width in SMOOTHING_WIDTHS]
        planes = input_planes(torch.cat([y, *estimates, *(y * each.conj() for each in estimates)], 1), noise_variance)
        return self.head(self.blocks(self.stem(planes)))


def input_planes(signals: Tensor, noise_variance: Tensor) -> Tensor:
    """[B, 2 N + 1, S, K], channels last: the parts of complex `signals` [B, N, S, K], and log10 of the noise."""
    level = noise_variance.log10()[:, None, None, None].expand(-1, 1, *signals.shape[2:])
    return torch.cat([signals.real, signals.imag, level], 1).contiguous(memory_format=torch.channels_last)


def smoothed_estimate(y: Tensor, pilots: Tensor, width: int = 9) -> Tensor:
    """[B, A, S, K]: least squares, averaged over `width` subcarriers and interpolated linearly in time.

    On a comb, the average's window slopes off over one pilot spacing, which interpolates between the pilots.
    """
    present, carriers = pilots.abs(), torch.arange(y.shape[3], device=y.device)
    over_time = _time_interpolation(present.amax(1) > 0)
    spacing = _pilot_spacing(present.amax(0) > 0)
    over_frequency = ((width // 2 + spacing - (carriers[:, None] - carriers).abs()) / spacing).clamp(0, 1)
    sums = over_time @ torch.view_as_real(y * pilots.conj()).movedim(-1, 0) @ over_frequency
    means = sums / (over_time @ present @ over_frequency).clamp(min=1e-6)
    return torch.complex(means[0], means[1])


def _pilot_spacing(has_pilot: Tensor) -> Tensor:
    """The subcarriers from one pilot to the next, from `has_pilot` [K]; K for a single pilot. It can be exported."""
    carriers = torch.arange(len(has_pilot), device=has_pilot.device).float()
    span = carriers.where(has_pilot, 0).max() - carriers.where(has_pilot, len(has_pilot)).min()
    return torch.where(span > 0, (span / (has_pilot.sum() - 1)).floor(), len(has_pilot))


def _time_interpolation(is_pilot: Tensor) -> Tensor:
    """[S, S] weights of the nearest pilot symbol on either side of each symbol. Their rows are not normalised."""
    symbols = torch.arange(len(is_pilot), device=is_pilot.device)
    lead = (symbols - symbols[:, None]).float()
    weights = torch.zeros_like(lead)
    for side in (lead <= 0, lead >= 0):
        closeness = (is_pilot & side) / (lead.abs() + 1e-6)
        weights = weights + closeness * (closeness == closeness.amax(1, keepdim=True))
    return weights
