"""A LaTeX table across scenarios, from stored records."""

from collections.abc import Sequence
from pathlib import Path

from ..core.errors import BadInput, suggest
from ..core.files import write_atomically
from ..report import paper_table, text
from ..report.ownership import refuse_foreign
from ..statistics.standings import Standing, standings
from ..store.folder import Store
from ..store.records import Board
from .choosing import Named, stored_boards, with_names
from .compare import labels_in, stored_label


def table(
    scenarios: Named = None,
    entries: Named = None,
    *,
    columns: Sequence[str] = ("snr", "gap"),
    out: str | Path = "results",
    profile: str | None = None,
    intervals: bool = True,
    file: str | Path | None = None,
) -> str:
    """A booktabs table with a row for each entry, and `columns` under each scenario, from the records in `out`.

    `scenarios` (or suites) and `entries` are lists, or mappings to the names to show. Left out, they are all that are
    stored. `columns` are among snr, gap, rank, macs, latency and forgetting. Left out, `profile` is the most thorough
    one that all the scenarios have. With `file`, the table is also written there.
    """
    columns = list(with_names(columns))
    for column in columns or [""]:
        if column not in paper_table.COLUMNS:
            raise BadInput(f"--column: unknown value '{column}'. {suggest(column, paper_table.COLUMNS)}")
    if file and Path(file).suffix != ".tex":
        raise BadInput(f"--file: cannot write {file}. End it in .tex.")
    store = Store(Path(out))
    every = store.existing_boards()
    headings = _headings(with_names(scenarios), [board for board in every if profile in (None, board.profile)])
    across = [
        (_heading(heading or board.scenario, standing), standing)
        for heading, board in zip(
            headings.values(), stored_boards(every, [*headings], profile, store.root), strict=True
        )
        for standing in standings(board, store.records(board))
    ]
    if not across:
        raise BadInput(f"{out}: it has no records of these scenarios at this profile. Run them first.")
    tables = [standing for _, standing in across]
    names = {stored_label(entry, labels_in(tables)): name for entry, name in with_names(entries).items()}
    names = names or {score.series.label: "" for standing in tables for score in standing.scores}
    rows = {label: name or label for label, name in names.items()}
    content = paper_table.render(across, rows, columns, intervals=intervals)
    if file:
        refuse_foreign([Path(file)], "--file")
        write_atomically(Path(file), content)
    return content


def _headings(chosen: dict[str, str], boards: list[Board]) -> dict[str, str]:
    """By scenario, with each suite replaced by its stored scenarios."""
    headings: dict[str, str] = {}
    for name, heading in chosen.items():
        headings |= {board.scenario: "" for board in boards if board.suite == name} or {name: heading}
    return headings or {board.scenario: "" for board in boards}


def _heading(name: str, standing: Standing) -> str:
    return ", ".join(filter(None, [name, text.curve_label(standing.board, standing.curve)]))
