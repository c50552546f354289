"""Training losses, as CSV beside the records."""

from ..core.files import write_atomically
from .folder import Store
from .records import Board, Record


def save_losses(store: Store, board: Board, record: Record, fits: list[list[tuple[int, float]]]) -> None:
    """`fit` counts the calls of `benchmark.fit`, pre-training first; `loss` is the mean since the row before."""
    if fits:
        rows = [f"{number},{step},{loss:.6g}\n" for number, curve in enumerate(fits, 1) for step, loss in curve]
        write_atomically(store.path(board, record).with_suffix(".losses.csv"), "fit,step,loss\n" + "".join(rows))
