"""The published records, which ship in the package."""

from pathlib import Path

from ..entries.sources import package_folder
from .folder import Store
from .records import Board, Damaged, Record


def published_folder() -> Path:
    return package_folder("benchmark.leaderboard")


def add_published(store: Store, board: Board) -> None:
    """Copy in the published rows of this table, for the entries that the folder has no record of its own for."""
    if store.root.resolve() == published_folder().resolve():
        return
    own = {record.entry.label for record in store.records(board) if record.origin != "published"}
    # A table is known by its identity, so a renamed copy of a scenario finds it too.
    for path in sorted(published_folder().glob(f"*/records/{board.profile}-{board.table}/*.json")):
        try:
            record = Record.read(path)
        except Damaged as error:
            store.warn(f"{error}. Install mismatch-bench again.")
            continue
        if record.entry.label not in own:
            store.save(board, record.model_copy(update={"origin": "published"}))
