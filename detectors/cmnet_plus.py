"""CMNet on covariances aligned to the frame, with its output layer refitted to the pilots and its own decisions.

The network is Table I of Liu, Wei, Ng, Yuan and Liang, "Deep Transfer Learning for Signal Detection in Ambient
Backscatter Communications", without dropout. The transfer recipe is ours. Each round of it does three things:

1. It aligns the frame's whitened covariances by the labels so far, which at first are the pilots alone.
2. The pre-trained network gives every symbol an LLR.
3. The output layer is refitted to the pilots and to those soft decisions, and gives new ones.

Offline training runs the same rounds on source frames, so the network learns features on which the refit works.
"""

from dataclasses import dataclass

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional

from benchmark import Detector, Frames, NotSupported, TrainingData, fit

from ._aligned_covariances import aligned, whitened_covariances
from ._cmnet import CmNet, as_images

# Against the mean variance of a hidden unit.
RIDGE = 1.0
# Keeps LLRs finite where the refit is exact.
LEAST_RESIDUAL = 0.01
OFFLINE_ROUNDS, OFFLINE_REFITS = 2, 3
OFFLINE_DATA_SYMBOLS = 240
OFFLINE_LEARNING_RATE = 2e-3
# The pre-trained output layer only starts the refits, so its own loss counts for little.
STARTING_LOSS_WEIGHT = 0.1


@dataclass
class CmnetPlus(Detector):
    rounds: PositiveInt = 3
    """Passes through the network. The first aligns the covariances by the pilots, the others by the whole frame."""
    refits: NonNegativeInt = 3
    """Fits of the output layer in each round. With 0, the network stays as it was pre-trained."""
    episodes_per_source_frame: PositiveInt = 4
    """Offline training takes one step on each episode, which is a frame with a channel of its own."""

    whole_frame = True
    frame_share = 1 / 8

    def pretrain(self, source: TrainingData[Frames]) -> None:
        network = CmNet(source.draw(1).data_samples.shape[2])
        source.train(network, learn_episodes, episodes=self.episodes_per_source_frame * source.frames)
        self.network = network.requires_grad_(False)
        self.network.scores.requires_grad_(self.refits > 0)  # for the board's count of adapted parameters

    @torch.no_grad()
    def detect(self, frames: Frames) -> Tensor:
        antennas = frames.data_samples.shape[2]
        if antennas != self.network.antennas:
            raise NotSupported(f"its dense layers are for {self.network.antennas} antennas, not {antennas}")
        each_frame = zip(frames.pilot_samples, frames.pilot_bits, frames.data_samples, strict=True)
        return torch.stack([transfer(self.network, *frame, self.rounds, self.refits)[1] for frame in each_frame])


def transfer(
    network: CmNet, pilot_samples: Tensor, pilot_bits: Tensor, data_samples: Tensor, rounds: int, refits: int
) -> tuple[Tensor, Tensor]:
    """One frame's [D] LLRs in the last round, before and after its refits. The samples are [P or D, M, N]."""
    covariances = whitened_covariances(torch.cat([pilot_samples, data_samples]))
    llr = pilot_bits.new_zeros(len(data_samples))
    with torch.no_grad():
        for _ in range(rounds - 1):
            _, llr = _one_round(network, covariances, pilot_bits, llr, refits)
    return _one_round(network, covariances, pilot_bits, llr, refits)


def _one_round(
    network: CmNet, covariances: Tensor, pilot_bits: Tensor, llr: Tensor, refits: int
) -> tuple[Tensor, Tensor]:
    pilots = len(pilot_bits)
    images = as_images(aligned(covariances, soft_labels(pilot_bits, llr)))
    features = network.features(images) if torch.is_grad_enabled() else network.frozen_features(images)
    hidden = network.hidden(features).relu()
    scores = network.scores(hidden[pilots:])
    llr = before = scores[:, 0] - scores[:, 1]
    output_layer = RidgeOutput(hidden)
    for _ in range(refits):
        llr = output_layer.refitted_llr(soft_labels(pilot_bits, llr))[pilots:]
    return before, llr


def soft_labels(pilot_bits: Tensor, llr: Tensor) -> Tensor:
    """[P + D] posterior means of 2 c - 1. A doubtful symbol is near 0, so it teaches next to nothing."""
    return torch.cat([2 * pilot_bits - 1, (llr / 2).tanh()])


class RidgeOutput:
    """A linear output layer on one frame's `hidden` units [T, width], fitted by ridge regression.

    Cross-entropy would leave a layer that is trained on its own soft decisions where it is. Least squares gives
    Fisher's discriminant of the two classes, and so finds the weights that suit this frame.
    """

    def __init__(self, hidden: Tensor) -> None:
        self.centred = hidden - hidden.mean(0)
        scatter = self.centred.T @ self.centred
        ridge = RIDGE * scatter.diagonal().mean() + 1e-6
        self.cholesky = torch.linalg.cholesky(scatter + ridge * torch.eye(len(scatter), device=hidden.device))

    def refitted_llr(self, labels: Tensor) -> Tensor:
        """[T] LLRs: 2 p / (1 - mean(p t)) for the fit p to the `labels` t [T], as for two Gaussian classes."""
        weights = torch.cholesky_solve(self.centred.T @ labels[:, None], self.cholesky)
        fitted = self.centred @ weights[:, 0] + labels.mean()
        return 2 * fitted / (1 - (fitted * labels).mean()).clamp(min=LEAST_RESIDUAL)


def learn_episodes(network: CmNet, source: TrainingData[Frames], episodes: int) -> None:
    """Minimise the cross-entropy after transfer, with gradients through the last round's refits."""

    def loss(network: CmNet, frame: Frames) -> Tensor:
        samples, bits = frame.data_samples[0, :OFFLINE_DATA_SYMBOLS], frame.data_bits[0, :OFFLINE_DATA_SYMBOLS]
        llrs = transfer(network, frame.pilot_samples[0], frame.pilot_bits[0], samples, OFFLINE_ROUNDS, OFFLINE_REFITS)
        before, after = (functional.binary_cross_entropy_with_logits(llr, bits) for llr in llrs)
        return after + STARTING_LOSS_WEIGHT * before

    fit(network, loss, source.batches(1, frames=episodes), OFFLINE_LEARNING_RATE)
