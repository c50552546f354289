"""The published records, which ship in the package."""

from ..core.files import published_folder, write_atomically
from .folder import Store
from .records import Board, Damaged, Record


def is_published(store: Store) -> bool:
    """Whether this is the folder that ships, whose rows are known by their entries' versions."""
    return store.root.resolve() == published_folder().resolve()


def add_published(store: Store, board: Board) -> None:
    """Copy in the published rows of this table, for the entries that the folder has no record of its own for."""
    if is_published(store):
        return
    own = {record.entry.label for record in store.records(board) if record.origin != "published"}
    # A table is known by its identity, so a renamed copy of a scenario finds it too.
    for path in sorted(published_folder().glob(f"*/records/{board.profile}-{board.table}/*.json")):
        try:
            record = Record.read(path)
        except Damaged as error:
            store.warn(f"{error}. Install mismatch-bench again.")
            continue
        place = store.path(board, record)
        if record.entry.label not in own and not (place.exists() and place.read_bytes() == path.read_bytes()):
            write_atomically(place, path.read_bytes())
