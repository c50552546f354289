import torch

from benchmark import Access
from benchmark.core.batch import Batch
from benchmark.core.entry import Entry
from benchmark.core.link import Link, generator

PACKETS, BITS = 3, 20


class Bursts(Batch):
    """`y` and `bits` are [bursts, packets, bits]."""

    shared = ("offset",)
    answer = "bits"
    needs = {"bits": Access.LABELLED, "offset": Access.CHANNEL}

    @property
    def llr_shape(self):
        return self.y.shape


class ToyLink(Link):
    batch_size, blocks, bits_per_frame = 32, PACKETS, PACKETS * BITS

    def __init__(self, domain):
        self.offset = domain.offset

    def draw(self, stream, index):
        shape, random = (self.batch_size, PACKETS, BITS), generator(stream.batch_seed(index), "all")
        return torch.randint(2, shape, generator=random).float(), torch.randn(shape, generator=random)

    def observe(self, drawn, snr_db):
        bits, noise = (part[: len(snr_db)] for part in drawn)
        deviation = (10 ** (-snr_db / 10) / 2).sqrt().view(-1, 1, 1)
        return Bursts(y=2 * bits - 1 + self.offset + deviation * noise, bits=bits, offset=self.offset)

    def count_errors(self, drawn, llr):
        return ((llr.cpu() > 0) != drawn[0][: len(llr)].bool()).sum(2)


class Slicer(Entry):
    """Write `slice(bursts)`, and `calibrate(target)` to learn from the budget."""

    task = "toy"

    @classmethod
    def training_stages(cls):
        return super().training_stages() | ({"target": "calibrate"} if hasattr(cls, "calibrate") else {})

    def score_batch(self, batch, adapting):
        return self.slice(batch)
