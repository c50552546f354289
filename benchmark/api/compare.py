"""Two entries against each other, for the terminal and as a DataFrame."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import BadInput, suggest
from ..plugins.registry import entry_name, known_entries
from ..report import text
from ..report.document import Block, Paragraph, TextCell, TextTable
from ..report.summary import summary_table
from ..report.tables import interval_cell
from ..statistics.intervals import Estimate
from ..statistics.ranking import winner
from ..statistics.scores import CurveScore
from ..statistics.standings import Standing, on_shared_points, standings
from ..statistics.statistic import Statistic
from ..store.folder import Store, most_thorough_first

if TYPE_CHECKING:
    import pandas as pd

PLACE = ("task", "suite", "scenario", "curve", "profile")
OF_EACH = ("rank", "snr_db", "gap_db")
DIFFERENCES = (("difference_db", "difference_low", "difference_high"), ("log_ratio", "log_ratio_low", "log_ratio_high"))

type Pair = tuple[CurveScore, CurveScore] | None
"""Two rows, scored on the points that both have, if there are any."""


def labels_in(tables: Iterable[Standing]) -> set[str]:
    """Of all rows, scored or not."""
    return {series.label for standing in tables for series in standing.series}


def stored_label(wanted: str, labels: Collection[str]) -> str:
    """The row that `wanted` means: its label, the file that it was run from, or a start that no other label has."""
    name, bracket, parameters = wanted.partition("[")
    name = entry_name(name.replace("\\", "/").rpartition("/")[2].removesuffix(".py"))
    ordered = ",".join(sorted(parameters.removesuffix("]").replace(" ", "").split(",")))
    for label in (wanted, f"{name}[{ordered}]" if bracket else name):
        if label in labels:
            return label
    # An entry's whole name never stands for another entry, as `hybrid` would for `hybrid-frozen`.
    is_whole = wanted.endswith(".py") or name in {spec.name for spec in known_entries()}
    start = f"{name}[{parameters}" if bracket or is_whole else name
    longer = sorted(label for label in labels if start and label.startswith(start))
    if len(longer) > 1:
        raise BadInput(f"'{wanted}' is the start of {len(longer)} labels. Choose from: {', '.join(longer)}.")
    if not longer:
        raise BadInput(f"the results have no entry '{wanted}'. {suggest(wanted, labels)}")
    return longer[0]


def compare(first: str, second: str, *, out: str | Path = "results") -> "pd.DataFrame":
    """A row for each table of `out` that scores both entries: their ranks, SNRs and gaps, and their paired difference.

    Differences are `first` minus `second`, with 95% intervals, so below zero `first` is better. `better` is the label
    of the significantly better entry, if there is one.
    """
    import pandas as pd

    rows = []
    for standing, *scores in _meetings(Path(out), first, second):
        summary = summary_table([standing]).set_index("entry")
        row = summary.loc[scores[0].series.label, [*PLACE]].to_dict()
        for side, score in zip(("first", "second"), scores, strict=True):
            label = score.series.label
            row |= {side: label} | {f"{side}_{column}": summary.at[label, column] for column in OF_EACH}
        pair = on_shared_points(*scores)
        for columns, difference in zip(DIFFERENCES, _differences(pair), strict=True):
            found = difference.estimate if difference else Estimate(math.nan, math.nan, math.nan)
            row |= dict(zip(columns, (found.value, found.low, found.high), strict=True))
        better = pair and winner(*pair)
        rows.append(row | {"better": better and better.series.label, "verdict": _verdict(pair)})
    return pd.DataFrame(rows).astype({"first_rank": "Int64", "second_rank": "Int64"})


def comparison(out: Path, first: str, second: str) -> Iterator[Block]:
    """The paired difference between two entries of a results folder on each scenario, with a verdict."""
    rows = []
    for standing, a, b in _meetings(out, first, second):
        board, pair = standing.board, on_shared_points(a, b)
        where = ", ".join(filter(None, [board.profile, text.curve_label(board, standing.curve)]))
        remark = f"(on {text.points(board, pair[0].xs)})" if pair and pair[0].xs != standing.xs else ""
        cells = [*map(interval_cell, _differences(pair)), TextCell(_verdict(pair), remark)]
        rows.append([TextCell(board.scenario, where), TextCell(text.goal(board)), *cells])
        first, second = a.series.label, b.series.label
    yield Paragraph(
        f"{first} minus {second}, paired on the same frames, with 95% intervals. Below zero, {first} is better."
    )
    yield TextTable(
        "", ["Scenario", "Target", "SNR needed (dB)", "Mean log10 rate", "Verdict"], rows
    ).without_empty_columns()


def _meetings(out: Path, first: str, second: str) -> list[tuple[Standing, CurveScore, CurveScore]]:
    """The tables that have a score for both, with those scores."""
    store = Store(out)
    stored = [(board, store.records(board)) for board in most_thorough_first(store.existing_boards())]
    labels = {record.entry.label for _, records in stored for record in records}
    first, second = stored_label(first, labels), stored_label(second, labels)
    with_both = [(board, records) for board, records in stored if {first, second} <= {r.entry.label for r in records}]
    tables = [standing for board, records in with_both for standing in standings(board, records)]
    found = [(each, a, b) for each in tables if (a := each.find(first)) and (b := each.find(second))]
    if not found:
        raise BadInput(f"no scenario has scores for both '{first}' and '{second}'. Run them on the same one.")
    return found


def _differences(pair: Pair) -> tuple[Statistic | None, Statistic | None]:
    """In SNR and in mean log rate."""
    return (pair[0].snr_above(pair[1]), pair[0].mean_log - pair[1].mean_log) if pair else (None, None)


def _verdict(pair: Pair) -> str:
    if pair is None:
        return "no point in common"
    first, second = pair
    better = winner(first, second)
    if better is None:
        return "no significant difference"
    worse = second if better is first else first
    if gap := worse.snr_above(better):
        return f"{better.series.label} is better by {gap.value:.2f} dB"
    if better.snr and not worse.snr:
        return f"{better.series.label} is better: only it reaches {text.goal(better.board)}"
    return f"{better.series.label} is better"
