"""3 x 3 convolutions with about a quarter of the multiplications, for CPUs that have no bfloat16.

The method is that of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks". A tile of the output is
A^T ((G g G^T) * (B^T d B)) A, for a kernel g and a tile d of the input. Torch does not offer it on x86.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

# Where the polynomials are evaluated, besides infinity. More of them save little time, and round ten times worse.
FINITE_POINTS = (0, 1, -1, 2, -2, 0.5)
POINTS = len(FINITE_POINTS) + 1
# The side of an output tile.
TILE = POINTS - 2


def _evaluation(terms: int) -> np.ndarray:
    """[POINTS, terms]: takes a polynomial's coefficients to its values. That at infinity is the last coefficient."""
    return np.vstack([np.vander(FINITE_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# B^T, rounded so that its zeros are exact; A; and G along both axes of a kernel.
INPUT = np.linalg.inv(_evaluation(POINTS)).T.round(12).astype(np.float32, order="C")
OUTPUT = _evaluation(TILE).astype(np.float32)
KERNEL = np.kron(_evaluation(3), _evaluation(3)).astype(np.float32)


class WinogradConv2d(nn.Conv2d):
    """A 3 x 3 convolution that keeps the grid's size. It pays where there are many channels."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if bias is None or not _pays(input):
            return super()._conv_forward(input, weight, bias)
        # [outputs, POINTS^2, inputs]: in this order channels-last weights need no copy.
        kernels = torch.from_numpy(KERNEL).expand(len(weight), -1, -1) @ weight.flatten(2).mT
        products = _ToTiles.apply(input.movedim(1, -1), INPUT) @ kernels.permute(1, 2, 0)
        return _FromTiles.apply(products, OUTPUT, (len(input), *input.shape[2:])).add_(bias).movedim(-1, 1)


def _pays(planes: Tensor) -> bool:
    """The transforms run on one thread, as a run's workers do. What counts or exports operations gets the plain one."""
    is_float32 = planes.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return planes.is_cpu and is_float32 and torch.get_num_threads() == 1 and not is_in_torch_dispatch_mode()


def _tiled_shape(grids: int, symbols: int, carriers: int, channels: int) -> tuple[int, ...]:
    """[POINTS, POINTS, B, bands, columns, C], where a band is a row of tiles."""
    return POINTS, POINTS, grids, -(-symbols // TILE), -(-carriers // TILE), channels


class _ToTiles(torch.autograd.Function):
    """From planes [B, S, K, C] to their transformed tiles [POINTS^2, tiles, C]. `_FromTiles` is its transpose."""

    @staticmethod
    def forward(ctx: Any, planes: Tensor, transform: np.ndarray) -> Tensor:
        ctx.arguments = transform, planes.shape[:3]
        tiles = planes.new_empty(_tiled_shape(*planes.shape))
        _gather(planes.detach().contiguous().numpy(), transform, tiles.numpy())
        return tiles.view(POINTS**2, -1, planes.shape[3])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return _FromTiles.apply(gradients[0], *ctx.arguments), None


class _FromTiles(torch.autograd.Function):
    """From tiles [POINTS^2, tiles, C] to planes [B, S, K, C], where `shape` is (B, S, K)."""

    @staticmethod
    def forward(ctx: Any, tiles: Tensor, transform: np.ndarray, shape: tuple[int, int, int]) -> Tensor:
        ctx.transform = transform
        planes = tiles.new_zeros(*shape, tiles.shape[2])
        _scatter(tiles.detach().contiguous().view(_tiled_shape(*planes.shape)).numpy(), transform, planes.numpy())
        return planes

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return _ToTiles.apply(gradients[0], ctx.transform), None, None


@njit(cache=True, fastmath=True)
def _gather(planes: np.ndarray, transform: np.ndarray, tiles: np.ndarray) -> None:
    """Fills `tiles` with T d T^T of each tile d of `planes`. Tiles that are wider than TILE overlap."""
    grids, symbols, carriers, channels = planes.shape
    bands, columns = tiles.shape[3:5]
    side = transform.shape[1]
    margin = (side - TILE) // 2
    # Row i of T d for all tiles of a band, with zeros beyond the grid's edges.
    line = np.zeros((columns * TILE + 2 * margin, channels), planes.dtype)
    inside = line[margin : margin + carriers].reshape(-1)
    for grid, band, i in np.ndindex(grids, bands, POINTS):
        inside.fill(0)
        for row in range(side):
            symbol, factor = band * TILE - margin + row, transform[i, row]
            if factor and 0 <= symbol < symbols:
                values = planes[grid, symbol].reshape(-1)
                for index in range(len(inside)):
                    inside[index] += factor * values[index]
        for j, column in np.ndindex(POINTS, columns):
            tile = tiles[i, j, grid, band, column]
            tile.fill(0)
            for place in range(side):
                factor, source = transform[j, place], line[column * TILE + place]
                if factor:
                    for channel in range(channels):
                        tile[channel] += factor * source[channel]


@njit(cache=True, fastmath=True)
def _scatter(tiles: np.ndarray, transform: np.ndarray, planes: np.ndarray) -> None:
    """Adds T^T m T of each of the `tiles` m to its place in `planes`: the steps of `_gather` in reverse."""
    grids, symbols, carriers, channels = planes.shape
    bands, columns = tiles.shape[3:5]
    side = transform.shape[1]
    margin = (side - TILE) // 2
    line = np.empty((columns * TILE + 2 * margin, channels), planes.dtype)
    inside = line[margin : margin + carriers].reshape(-1)
    for grid, band, i in np.ndindex(grids, bands, POINTS):
        line.fill(0)
        for j, column in np.ndindex(POINTS, columns):
            tile = tiles[i, j, grid, band, column]
            for place in range(side):
                factor, target = transform[j, place], line[column * TILE + place]
                if factor:
                    for channel in range(channels):
                        target[channel] += factor * tile[channel]
        for row in range(side):
            symbol, factor = band * TILE - margin + row, transform[i, row]
            if factor and 0 <= symbol < symbols:
                values = planes[grid, symbol].reshape(-1)
                for index in range(len(inside)):
                    values[index] += factor * inside[index]
