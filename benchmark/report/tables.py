"""The tables of a scenario's page."""

from ..core.access import Access
from ..core.declaration import Declaration
from ..core.task import Metric
from ..statistics.intervals import Estimate
from ..statistics.scores import CurveScore, Statistic
from ..statistics.series import Series
from ..statistics.standings import Standing
from ..store.records import Board
from . import text
from .document import TextCell, TextTable

STATUS = {
    "unsupported": "not supported",
    "failed": "failed",
    "unfinished": "unfinished",
    "other points": "run on other points",
}


def access_of(series: Series, board: Board) -> str:
    """The entry's access, in its task's words."""
    names = {Access.CHANNEL: "true channel", Access.UNLIMITED: "unlimited data"} | board.wording.access
    return names.get(series.entry.access, series.entry.access.value)


def interval_cell(statistic: Statistic | None) -> TextCell:
    if statistic is None:
        return TextCell()
    return TextCell(text.signed(statistic.value), text.span(statistic.estimate), statistic.value)


def differences_table(board: Board) -> TextTable:
    rows = [
        [TextCell(key), TextCell(text.setting(source)), TextCell(text.setting(target))]
        for key, source, target in board.differences
    ]
    return TextTable("What differs", ["Setting", "Source", "Target"], rows)


def ranking_table(standing: Standing, matched: Standing | None = None) -> TextTable:
    """`matched` is the scenario that tests on this one's source domain."""
    board = standing.board
    columns = list(dict.fromkeys(heading for series in standing.series for heading in series.entry.columns))
    headers = [
        "Rank",
        "Entry",
        "Access",
        *columns,
        f"{board.wording.snr} for {text.goal(board)} (dB)",
        f"Gap to {standing.bound.series.label if standing.bound else 'genie'} (dB)",
        "Cost of mismatch (dB)",
        f"Mean log10 {board.metric.upper()}",
        "Notes",
    ]
    all_published = all(series.records[0].origin == "published" for series in standing.series)
    rows = []
    for score in standing.scores:
        rank = standing.ranks.get(score.series.label)
        rows.append(
            [
                TextCell(str(rank or "ref."), order=rank or 0),
                *_identity_cells(score.series, board, columns),
                headline_cell(score) if board.axis_is_snr else TextCell(),
                interval_cell(standing.gap_db(score) if score is not standing.bound else None),
                interval_cell(_mismatch_cost(score, matched)),
                interval_cell(score.mean_log),
                TextCell(_notes(score.series, board, all_published)),
            ]
        )
    for series in standing.unscored:
        assert series.problem
        reason = series.problem.message.strip().splitlines()[-1:]
        note = TextCell(": ".join([STATUS[series.problem.status], *reason]))
        rows.append(
            [
                TextCell("-"),
                *_identity_cells(series, board, columns),
                TextCell(),
                TextCell(),
                TextCell(),
                TextCell(),
                note,
            ]
        )
    access = [access_of(series, board) for series in standing.series]
    return TextTable("Ranking", headers, rows, access).without_empty_columns()


def _identity_cells(series: Series, board: Board, columns: list[str]) -> list[TextCell]:
    own = [TextCell(series.entry.columns.get(heading, "")) for heading in columns]
    return [TextCell(series.label), TextCell(access_of(series, board) if series.entry.task else ""), *own]


def headline_cell(score: CurveScore) -> TextCell:
    xs = score.series.xs
    if score.snr is None:
        return TextCell("not reached")
    if score.below_sweep:
        return TextCell(f"≤ {text.setting(xs[0])}", order=xs[0])
    return interval_cell(score.snr)


def _mismatch_cost(score: CurveScore, matched: Standing | None) -> Statistic | None:
    """The SNR that the entry needs here, less what the same code needs where it was trained."""
    at_home = matched.find(score.series.label) if matched else None
    if at_home and at_home.series.records[0].is_same_entry(score.series.records[0]):
        return score.snr_above(at_home)
    return None


def _notes(series: Series, board: Board, all_published: bool) -> str:
    record = series.records[0]
    # An earlier run with a higher limit may have left more frames.
    limit = record.frame_limit and max(record.frame_limit, *(point.tally.frames for point in record.points))
    notes = [
        record.cost.description,
        f"{len(series.records)} training seeds" if len(series.records) > 1 else "",
        f"limit {limit:,} {board.wording.sample}s" if limit else "",
        f"outside data: {series.entry.outside_data}" if series.entry.outside_data else "",
        record.origin if record.origin != "run" and not all_published else "",
        record.message,
    ]
    return "; ".join(filter(None, notes))


def rates_table(standing: Standing, metric: Metric) -> TextTable:
    every = [score.series for score in standing.scores]
    rows = [
        [TextCell(text.setting(x), order=x), *(_rate_cell(series.rates[metric][index]) for series in every)]
        for index, x in enumerate(every[0].xs)
    ]
    return TextTable(metric.upper(), [text.axis_label(standing.board), *(series.label for series in every)], rows)


def _rate_cell(rate: Estimate) -> TextCell:
    if not rate.value:
        return TextCell(f"< {text.rate(rate.high)}", order=0)
    return TextCell(text.rate(rate.value), f"[{text.rate(rate.low)}, {text.rate(rate.high)}]", rate.value)


def cost_tables(standing: Standing) -> dict[str, TextTable]:
    """One for each kind of hardware, so that no column mixes them."""
    noun = standing.board.wording.sample
    headers = [
        *("Entry", f"One {noun}, median", "95th percentile", f"{noun.capitalize()}s a second, batched"),
        *(f"Adaptation for each {noun}", "Adaptation, once", "Pre-training"),
        *("Trainable parameters", "All parameters", f"Source {noun}s", f"Target {noun}s"),
    ]
    tables: dict[str, TextTable] = {}
    for score in standing.scores:
        cost, latency = score.series.records[0].cost, score.series.records[0].latency
        if latency:
            table = tables.setdefault(latency.hardware, TextTable("Latency and cost", headers, []))
            times = (latency.adapt_seconds, cost.adapt_seconds, cost.pretrain_seconds)
            counts = (cost.trainable_parameters, cost.parameters, cost.source_frames, cost.target_frames)
            table.rows.append(
                [
                    TextCell(score.series.label),
                    *(
                        TextCell(text.duration(time), order=time)
                        for time in (latency.median_seconds, latency.p95_seconds)
                    ),
                    TextCell(text.significant(latency.frames_per_second), order=latency.frames_per_second),
                    *(TextCell(text.duration(time), order=time) for time in times),
                    *(TextCell(f"{count:,}" if count else "", order=count) for count in counts),
                ]
            )
            table.access.append(access_of(score.series, standing.board))
    return {hardware: table.without_empty_columns() for hardware, table in tables.items()}


def entries_table(every: list[Series]) -> TextTable:
    rows = [
        [TextCell(part) for part in (entry.label, entry.summary, entry.author, entry.paper, _code(entry))]
        for entry in {series.label: series.entry for series in every}.values()
    ]
    return TextTable("Entries", ["Entry", "What it is", "Author", "Paper", "Code"], rows).without_empty_columns()


def _code(entry: Declaration) -> str:
    return f"version {entry.version}" if entry.built_in else entry.source_hash[:8]
