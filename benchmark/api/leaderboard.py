"""`benchmark leaderboard`."""

from collections.abc import Sequence
from pathlib import Path

from ..core.errors import BadInput
from ..report.site import Site
from ..store.folder import Store
from ..store.merging import merge


def rebuild(folders: Sequence[Path], out: Path, *, figures: bool) -> None:
    """Merge `folders` into `out`, and write all its pages from the records alone."""
    target = Store(out)
    if sources := [Store(folder) for folder in folders if folder.resolve() != out.resolve()]:
        merge(sources, target)
    target.existing_boards()
    Site(target).write(figures=figures)


def outdated(folders: Sequence[Path], out: Path) -> list[Path]:
    """The pages that do not follow from the records, and the records that are damaged."""
    if any(folder.resolve() != out.resolve() for folder in folders):
        raise BadInput("--check: it writes nothing, so it cannot merge. Give one folder.")
    store = Store(out)
    store.existing_boards()
    return [*Site(store).outdated(), *store.damaged]
