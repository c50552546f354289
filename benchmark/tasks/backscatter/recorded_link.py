"""A recording in the place of the simulated link."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...core.errors import BadInput
from ...core.files import locate
from ...core.hashing import Stream
from ...core.link import Link, generator
from ...core.task import Layout
from ...formats.label_fit import check_fit
from ...formats.labels import Label, check_labels, read_labels
from ...formats.recordings import open_recording
from ...formats.samples import Recording
from ...phy.signals import add_noise, normal_pairs
from .domain import LARGEST_FRAME, BackscatterDomain
from .frames import Frames, batch_frames, decision_errors


@dataclass(frozen=True)
class RecordedFrames:
    """One batch of a recording, with the noise that an `snr_db` would add."""

    bits: Tensor  # [F, T]
    signal: Tensor  # [F, T, M, N]
    noise: Tensor  # [F, T, M, N], CN(0, 2)


class RecordedLink(Link):
    """Frame i is the recording's frame i modulo their number, scaled so that all of them together have unit power."""

    def __init__(self, recording: Recording, labels: list[Label], pilots: int) -> None:
        check_labels(labels, recording, pilots)
        self.recording, self.labels, self._pilots = recording, labels, pilots
        shapes = {(len(label.bits), recording.antennas, label.window) for label in labels}
        if (largest := max(map(math.prod, shapes))) > LARGEST_FRAME:
            raise BadInput(
                f"{recording.path}: a frame of {largest:,} samples is over the limit of {LARGEST_FRAME:,}. Split it."
            )
        self.batch_size = batch_frames(largest) if len(shapes) == 1 else 1
        self._scale = float(np.mean([self._power(label) for label in labels])) ** -0.5
        self._doubts = check_fit(recording, labels, pilots)

    @classmethod
    def of(cls, domain: BackscatterDomain) -> "RecordedLink":
        """The link of a domain that names a recording."""
        assert domain.recording
        recording = open_recording(locate(domain.recording), domain.recording_variable, domain.sample_type)
        labels = read_labels(locate(domain.labels) if domain.labels else None, recording)
        for label in labels:
            if "?" in label.bits:
                raise BadInput(f"{label.where}: bits: scoring needs them all. `benchmark detect` decodes unknown ones.")
        return cls(recording, labels, domain.pilots)

    def layout(self) -> Layout:
        count, antennas = len(self.labels), self.recording.antennas
        bits = tuple(len(label.bits) - self._pilots for label in self.labels)
        note = (
            f"The target is the recording {self.recording.path.name}: {count:,} frames at {antennas} "
            f"antenna{'s' * (antennas > 1)}. Intervals are over those frames, however often they are reused "
            "with new noise."
        )
        return Layout(self.batch_size, bits[:1] if len(set(bits)) == 1 else bits, count, (note, *self._doubts))

    def draw(self, stream: Stream, index: int) -> RecordedFrames:
        labels = [self.labels[(index * self.batch_size + place) % len(self.labels)] for place in range(self.batch_size)]
        signal = torch.from_numpy(
            np.stack([(self._samples(label) * self._scale).astype(np.complex64) for label in labels])
        )
        bits = torch.tensor([[bit == "1" for bit in label.bits] for label in labels]).float()
        noise = normal_pairs(*signal.shape, generator=generator(stream.batch_seed(index), "noise"))
        return RecordedFrames(bits, signal.contiguous(), noise)

    def observe(self, drawn: RecordedFrames, snr_db: Tensor) -> Frames:
        count = len(snr_db)
        samples = add_noise(drawn.signal[:count], drawn.noise[:count], 10 ** (-snr_db / 10))
        return Frames.split(samples, drawn.bits[:count], self._pilots)

    def count_errors(self, drawn: RecordedFrames, llr: Tensor) -> Tensor:
        return decision_errors(drawn.bits, llr)

    def _samples(self, label: Label) -> np.ndarray:
        """[T, M, N]. Each symbol's window starts at the sample nearest to its start."""
        starts = np.rint(np.arange(len(label.bits)) * label.samples_per_symbol).astype(int)
        return self.recording.read(label.start, label.length)[starts[:, None] + np.arange(label.window)].swapaxes(1, 2)

    def _power(self, label: Label) -> float:
        samples = self.recording.read(label.start, label.length).astype(np.complex128)
        power = float(np.vdot(samples, samples).real) / samples.size
        if not 0 < power < math.inf:
            problem = "only zeros" if power == 0 else "NaN or infinity"
            also = f", or check {self.recording.type_key}" if self.recording.type_key else ""
            raise BadInput(
                f"{self.recording.path}: the frame of {label.where} holds {problem}. Mend it, remove its label{also}."
            )
        return power


def with_length(label: Label, symbols: int) -> Label:
    """The label of a frame of `symbols` symbols, of which only the first are known."""
    return replace(label, bits=label.bits[:symbols].ljust(symbols, "?"))
