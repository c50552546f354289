"""`benchmark compare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.errors import BadInput, suggest
from ..plugins.registry import entry_name
from ..report import text
from ..report.document import Block, Paragraph, TextCell, TextTable
from ..report.site import Site
from ..report.tables import interval_cell
from ..statistics.ranking import LEVEL, contest
from ..statistics.scores import CurveScore
from ..statistics.standings import Standing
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
            a, b = a.paired_with(b)
            where = TextCell(
                board.scenario, ", ".join(filter(None, [board.profile, text.curve_label(board, standing.curve)]))
            )
            in_log = interval_cell(a.mean_log - b.mean_log)
            rows.append(
                [
                    where,
                    TextCell(text.goal(board)),
                    interval_cell(a.snr_above(b)),
                    in_log,
                    TextCell(_verdict(a, b, standing)),
                ]
            )
    if not rows:
        raise BadInput(f"no scenario has scores for both '{first}' and '{second}'. Run them on the same one.")
    yield Paragraph(
        f"{first} minus {second}, paired on the same frames, with 95% intervals. Below zero, {first} is better."
    )
    yield TextTable(
        "", ["Scenario", "Target", "SNR needed (dB)", "Mean log10 rate", "Verdict"], rows
    ).without_empty_columns()


def _verdict(first: CurveScore, second: CurveScore, standing: Standing) -> str:
    result = contest([first, second])
    if result.p_value[0, 1] > LEVEL:
        return "no significant difference"
    winner, loser = (first, second) if result.difference[0, 1] < 0 else (second, first)
    if gap := loser.snr_above(winner):
        return f"{winner.series.label} is better by {gap.value:.2f} dB"
    if winner.snr and not loser.snr:
        return f"{winner.series.label} is better: only it reaches {text.goal(standing.board)}"
    return f"{winner.series.label} is better"
