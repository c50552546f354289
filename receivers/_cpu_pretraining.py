"""Pre-trains the paper's ResNet on one CPU core, from frames that show their true channel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from benchmark import Grids, TrainingData, combine_and_demap, fit

from ._muon import Muon
from ._precision import mixed_precision
from ._tied_resnet import TiedResNet

BATCH_SIZE = 4
LEARNING_RATE = 2e-3
MUON_RATIO = 5.0
WEIGHT_DECAY = 0.03
# The share of the steps over which the weight of the channel's loss falls from one to zero.
CHANNEL_LOSS_SHARE = 0.6
# With any of these keys, the true channel and noise variance do not describe all that is received.
UNKNOWN_TO_GENIE = ("interferer_power_ratio", "amplifier_load_ratio", "time_domain")


def pretrained_on_cpu(data: TrainingData[Grids]) -> TiedResNet:
    """A new network, trained on `data` or taken from the cache."""
    return data.train_shared(TiedResNet(data.draw(1)), learn_from_genie)


def learn_from_genie(network: TiedResNet, data: TrainingData[Grids]) -> None:
    """One pass over `data` with Muon, in small batches."""
    soft = not any(data.conditions[key] for key in UNKNOWN_TO_GENIE)
    optimiser = partial(Muon, ratio=MUON_RATIO, weight_decay=WEIGHT_DECAY)
    batches = _WithProgress(data.batches(BATCH_SIZE))
    fit(network, partial(genie_loss, soft=soft), batches, LEARNING_RATE, optimiser=optimiser)


def genie_loss(network: TiedResNet, batch: tuple[Grids, float], soft: bool) -> Tensor:
    """The bits' cross-entropy, and early in training the squared error of a channel read from the features.

    `soft` labels are P(bit | y, true channel). Their mean given y is that of the sent bits, so the loss has the same
    minimum, and its gradient has far less noise.
    """
    grids, progress = batch
    grids = noisier(grids)
    labels = combine_and_demap(grids, grids.channel, grids.true_noise_variance).sigmoid() if soft else grids.bits
    with mixed_precision(grids.y.device):
        planes, features = network(grids.y, grids.noise_variance)
    loss = functional.binary_cross_entropy_with_logits(grids.on_data(planes.float()).mT.flatten(1), labels)
    if progress >= CHANNEL_LOSS_SHARE:
        return loss
    with mixed_precision(grids.y.device):
        estimate = network.channel_head(features)
    error = grids.on_data(estimate - torch.cat([grids.channel.real, grids.channel.imag], 1))
    return loss + (1 - progress / CHANNEL_LOSS_SHARE) * error.square().mean()


def noisier(grids: Grids) -> Grids:
    """Add noise to each grid until it has at least as much as its neighbour in the batch.

    Uniform SNRs become triangular over the same range: most grids lie where blocks fail and there is most to learn.
    """
    variance = grids.true_noise_variance
    raised = torch.maximum(variance, variance.roll(1))
    return grids.replace(
        y=grids.y + torch.randn_like(grids.y) * (raised - variance).sqrt().view(-1, 1, 1, 1),
        noise_variance=grids.noise_variance * raised / variance,
        true_noise_variance=raised,
    )


class _WithProgress(Sequence[tuple[Grids, float]]):
    """Each batch, and the share of the batches that come before it."""

    def __init__(self, batches: Sequence[Grids]) -> None:
        self._batches = batches

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, step: Any) -> Any:
        return self._batches[step], step / len(self)
