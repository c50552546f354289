"""The rows of summary.csv as a DataFrame."""

from pathlib import Path

import pandas as pd

from ..core.errors import BadInput, suggest
from ..report.summary import summary_table
from ..statistics.standings import standings
from ..store.folder import Store
from .choosing import Named, with_names
from .compare import labels_in, stored_label


def summary(
    scenarios: Named = None, entries: Named = None, *, out: str | Path = "results", profile: str | None = None
) -> pd.DataFrame:
    """A row for each entry in each table of `out`, best first, with its rank, needed SNR, gap and cost.

    `scenarios` (or suites), `entries` and `profile` choose rows, and leave the ranks as they are in the whole table.
    Either of the first two may be a mapping to the names to show.
    """
    store = Store(Path(out))
    boards = store.existing_boards()
    if profile:
        profiles = {board.profile for board in boards}
        if profile not in profiles:
            raise BadInput(f"{out}: it has no '{profile}' results. {suggest(profile, profiles)}")
        boards = [board for board in boards if board.profile == profile]
    headings = {Path(key).name.removesuffix(".toml"): name for key, name in with_names(scenarios).items()}
    known = {name for board in boards for name in (board.scenario, board.suite) if name}
    if missing := sorted(headings.keys() - known):
        raise BadInput(f"{out}: it has no results for '{missing[0]}'. {suggest(missing[0], known)}")
    chosen = [board for board in boards if not headings or headings.keys() & {board.scenario, board.suite}]
    tables = [standing for board in chosen for standing in standings(board, store.records(board))]
    table = summary_table(tables)
    if names := {stored_label(entry, labels_in(tables)): name for entry, name in with_names(entries).items()}:
        table = table[table.entry.isin(names)].reset_index(drop=True)
    for column, shown in (("scenario", headings), ("entry", names)):
        table[column] = [shown.get(stored) or stored for stored in table[column]]
    return table
