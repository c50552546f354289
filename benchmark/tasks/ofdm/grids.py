"""What a receiver is given."""

from typing import ClassVar

from torch import Tensor

from ...core.access import Access
from ...core.batch import Batch
from ...phy.ldpc import LdpcCode
from ...phy.qam import modulate


def fill_grids(pilots: Tensor, data_mask: Tensor, bits: Tensor, bits_per_symbol: int) -> Tensor:
    """[B, S, K]: the `pilots`, and the symbols of `bits` [B, n] on the data positions."""
    return pilots.repeat(len(bits), 1, 1).masked_scatter_(data_mask, modulate(bits, bits_per_symbol))


class Grids(Batch):
    """B resource grids of S symbols by K subcarriers, at A antennas. Each holds one codeword of n bits."""

    y: Tensor
    """[B, A, S, K] complex."""
    noise_variance: Tensor
    """[B], as the receiver is told it."""
    pilots: Tensor
    """[S, K] complex, of unit magnitude on pilots and zero elsewhere."""
    data_mask: Tensor
    """[S, K] bool. The codeword fills these positions symbol by symbol, from the lowest subcarrier up."""
    bits_per_symbol: int
    code: LdpcCode
    bits: Tensor
    """[B, n] coded bits, 0.0 or 1.0. In labelled training grids only."""
    channel: Tensor
    """[B, A, S, K] complex."""
    true_noise_variance: Tensor
    """[B]."""

    shared: ClassVar = ("pilots", "data_mask", "bits_per_symbol", "code")
    answer: ClassVar = "bits"
    needs: ClassVar = {"bits": Access.LABELLED, "channel": Access.CHANNEL, "true_noise_variance": Access.CHANNEL}

    @property
    def llr_shape(self) -> tuple[int, ...]:
        return len(self), self.code.n

    def sent_symbols(self) -> Tensor:
        """[B, S, K], pilots included. In labelled training grids only."""
        return fill_grids(self.pilots, self.data_mask, self.bits, self.bits_per_symbol)

    def on_data(self, values: Tensor) -> Tensor:
        """[..., S, K] to [..., data positions], in the codeword's order."""
        positions = self.data_mask.flatten().nonzero()[:, 0]
        rows = values.reshape(-1, self.data_mask.numel())
        return rows.gather(1, positions.expand(len(rows), -1)).view(*values.shape[:-2], -1)
