"""`benchmark compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import BadInput, suggest
from ..plugins.registry import entry_name
from ..report import text
from ..report.document import Block, Paragraph, TextCell, TextTable
from ..report.site import Site
from ..report.tables import interval_cell
from ..statistics.ranking import winner
from ..statistics.scores import CurveScore
from ..statistics.standings import Standing, on_shared_points
from ..store.folder import Store


def stored_label(wanted: str, standings: Sequence[Standing]) -> str:
    """The row that `wanted` means: its label, or the file that it was run from."""
    labels = {series.label for standing in standings for series in standing.series}
    name, bracket, parameters = wanted.partition("[")
    name = entry_name(name.replace("\\", "/").rpartition("/")[2].removesuffix(".py"))
    ordered = ",".join(sorted(parameters.removesuffix("]").replace(" ", "").split(",")))
    for label in (wanted, f"{name}[{ordered}]" if bracket else name):
        if label in labels:
            return label
    raise BadInput(f"the results have no entry '{wanted}'. {suggest(wanted, labels)}")


def comparison(out: Path, first: str, second: str) -> Iterator[Block]:
    """The paired difference between two entries of a results folder on each scenario, with a verdict."""
    store = Store(out)
    store.existing_boards()
    standings = Site(store).standings
    first, second = stored_label(first, standings), stored_label(second, standings)
    rows = []
    for standing in standings:
        a, b, board = standing.find(first), standing.find(second), standing.board
        if a and b:
            where = ", ".join(filter(None, [board.profile, text.curve_label(board, standing.curve)]))
            rows.append([TextCell(board.scenario, where), TextCell(text.goal(board)), *_difference(a, b, standing)])
    if not rows:
        raise BadInput(f"no scenario has scores for both '{first}' and '{second}'. Run them on the same one.")
    yield Paragraph(
        f"{first} minus {second}, paired on the same frames, with 95% intervals. Below zero, {first} is better."
    )
    yield TextTable(
        "", ["Scenario", "Target", "SNR needed (dB)", "Mean log10 rate", "Verdict"], rows
    ).without_empty_columns()


def _difference(first: CurveScore, second: CurveScore, standing: Standing) -> list[TextCell]:
    """In SNR and in mean log rate, and the verdict: on all the points that both rows have."""
    pair = on_shared_points(first, second)
    if pair is None:
        return [TextCell(), TextCell(), TextCell("no point in common")]
    first, second = pair
    remark = "" if first.xs == standing.xs else f"(on {text.points(standing.board, first.xs)})"
    differences = first.snr_above(second), first.mean_log - second.mean_log
    return [*map(interval_cell, differences), TextCell(_verdict(first, second), remark)]


def _verdict(first: CurveScore, second: CurveScore) -> str:
    better = winner(first, second)
    if better is None:
        return "no significant difference"
    worse = second if better is first else first
    if gap := worse.snr_above(better):
        return f"{better.series.label} is better by {gap.value:.2f} dB"
    if better.snr and not worse.snr:
        return f"{better.series.label} is better: only it reaches {text.goal(better.board)}"
    return f"{better.series.label} is better"
