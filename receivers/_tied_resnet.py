"""The form in which the paper's ResNet is pre-trained on a CPU, and shipped."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark import Grids

from ._resnet import PaperResNet, input_planes, normalised, paper_block

CHANNELS = PaperResNet.CHANNELS
# The offsets, in symbols and subcarriers, at which the input layer starts by looking for a pilot.
PILOT_TAPS = ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0))
# For each tap: 4 mixtures of the antennas' signals, each times Re p, -Re p, Im p and -Im p.
CHANNELS_PER_TAP = 16
PILOT_GAIN = 2.0


class TiedNorm(nn.Module):
    """The paper's layer normalisation, with one gain and bias for all subcarriers of a channel and symbol."""

    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(CHANNELS, symbols, 1))
        self.bias = nn.Parameter(torch.zeros(CHANNELS, symbols, 1))

    def gains(self) -> Tensor:
        """[C, S, K or 1]."""
        return self.gain

    def forward(self, planes: Tensor) -> Tensor:
        return normalised(planes, self.gains(), self.bias)


class PilotNorm(TiedNorm):
    """A `TiedNorm` whose gains also hold a learned mixture of fixed `patterns` [J, S, K]."""

    patterns: Tensor

    def __init__(self, patterns: Tensor) -> None:
        super().__init__(patterns.shape[1])
        self.register_buffer("patterns", patterns, persistent=False)
        self.mixture = nn.Parameter(torch.zeros(CHANNELS, len(patterns)))

    def gains(self) -> Tensor:
        return (self.patterns.movedim(0, -1) @ self.mixture.T + self.gain.movedim(0, -1)).movedim(-1, 0)


class TiedResNet(nn.Module):
    """`PaperResNet` with its normalisations tied over subcarriers: a quarter of the parameters, and the same function.

    The paper's network is never told the pilots. It has to find them and store them in the gains of its
    normalisations, which takes most of its millions of grids. This one starts with them in place.
    """

    def __init__(self, grids: Grids) -> None:
        """An untrained network for the layout of `grids`."""
        super().__init__()
        antennas, pilots, bits_per_symbol = grids.y.shape[1], grids.pilots, grids.bits_per_symbol
        self.sizes = (antennas, (pilots.shape[0], pilots.shape[1]), bits_per_symbol)
        first = PilotNorm(_patterns(pilots.cpu(), grids.data_mask.cpu()))
        norms: list[nn.Module] = [first, *(TiedNorm(len(pilots)) for _ in range(7))]
        self.stem = nn.Conv2d(2 * antennas + 1, CHANNELS, 3, padding=1)
        self.blocks = nn.Sequential(*(paper_block(norms[start : start + 2]) for start in range(0, 8, 2)))
        self.head = nn.Conv2d(CHANNELS, bits_per_symbol, 3, padding=1)
        self.channel_head = nn.Conv2d(CHANNELS, 2 * antennas, 1)
        with torch.no_grad():
            self._start_from_pilots(first, grids.data_mask.cpu())
        self.to(memory_format=torch.channels_last)

    def _start_from_pilots(self, norm: PilotNorm, data_mask: Tensor) -> None:
        """Make the first ReLU's inputs the terms of least-squares channel estimates, y conj(p), and y itself."""
        inputs = self.stem.in_channels
        self.stem.weight.zero_()
        nn.init.zeros_(self.stem.bias)  # type: ignore[arg-type]
        signs = torch.tensor([[1.0, 0], [-1, 0], [0, 1], [0, -1]]).repeat(CHANNELS_PER_TAP // 4, 1)
        for index, (symbol, carrier) in enumerate(PILOT_TAPS):
            channels = slice(index * CHANNELS_PER_TAP, (index + 1) * CHANNELS_PER_TAP)
            mixtures = nn.init.orthogonal_(torch.empty(CHANNELS_PER_TAP // 4, inputs - 1))
            self.stem.weight[channels, :-1, 1 + symbol, 1 + carrier] = mixtures.repeat_interleave(4, 0)
            norm.gain[channels] = 0
            norm.mixture[channels, 2 * index : 2 * index + 2] = PILOT_GAIN * signs
        others = slice(len(PILOT_TAPS) * CHANNELS_PER_TAP, None)
        nn.init.normal_(self.stem.weight[others, :-1, 1, 1], std=(inputs - 1) ** -0.5)
        nn.init.normal_(self.stem.weight[others, -1, 1, 1], std=0.15)  # the noise level
        norm.gain[others, ~data_mask.any(1)] = 0
        self.head.weight.mul_(0.1)

    def forward(self, y: Tensor, noise_variance: Tensor) -> tuple[Tensor, Tensor]:
        """From `y` [B, A, S, K] and `noise_variance` [B]: LLRs [B, bits, S, K], and `channel_head`'s input."""
        features = self.blocks[:-1](self.stem(input_planes(y, noise_variance)))
        return self.head(self.blocks[-1](features)), features

    def untied(self) -> PaperResNet:
        """The paper's exact network, with each gain and bias written out for every subcarrier."""
        exact = PaperResNet(*self.sizes).to(self.stem.weight.device)
        state = self.state_dict()
        for name, module in self.named_modules():
            if isinstance(module, TiedNorm):
                state |= {f"{name}.weight": module.gains()}
        exact.load_state_dict({name: state[name].expand_as(value) for name, value in exact.state_dict().items()})
        return exact


def _patterns(pilots: Tensor, data_mask: Tensor) -> Tensor:
    """[2 taps + 1, S, K]: Re p and Im p as each of `PILOT_TAPS` meets them, and then the empty subcarriers."""
    symbols, carriers = pilots.shape
    parts = functional.pad(2**0.5 * torch.view_as_real(pilots).movedim(-1, 0), (1, 1, 1, 1))
    shifted = [parts[:, 1 + s : 1 + s + symbols, 1 + k : 1 + k + carriers] for s, k in PILOT_TAPS]
    return torch.cat([*shifted, ((pilots == 0) & ~data_mask).float()[None]])
