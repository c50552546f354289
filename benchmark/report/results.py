"""results.csv: one row for each entry and point."""

import csv
import io
from collections.abc import Iterable, Iterator

from ..statistics.series import Series
from ..statistics.standings import Standing
from .text import setting

HEADER = (
    "scenario,profile,entry,axis,x,frames,bits,bit_errors,ber,ber_low,ber_high,"
    "blocks,block_errors,bler,bler_low,bler_high"
)
COLUMNS = HEADER.split(",")
Value = str | int | float


def result_rows(standing: Standing, series: Series) -> Iterator[list[Value]]:
    board = standing.board
    entry = series.label if standing.curve is None else f"{series.label}@{board.curve_key}={setting(standing.curve)}"
    for index, x in enumerate(series.xs):
        row: list[Value] = [board.scenario, board.profile, entry, board.axis, x, series.counts["ber"][index].frames]
        for metric in ("ber", "bler"):
            counts, rate = series.counts[metric][index], series.rates[metric][index]
            row += [counts.trials, int(counts.errors.sum()), rate.value, rate.low, rate.high]
        yield row


def render(standings: Iterable[Standing]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    for standing in standings:
        for score in standing.scores:
            writer.writerows(map(_field, row) for row in result_rows(standing, score.series))
    return text.getvalue()


def _field(value: Value) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value  # or a spreadsheet runs it
    return f"{value:.8g}" if isinstance(value, float) else str(value)
