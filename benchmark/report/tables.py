"""The tables of a scenario's page."""

from ..core.access import Access
from ..core.declaration import Declaration
from ..core.task import Metric
from ..statistics.intervals import Estimate
from ..statistics.scores import Score, Statistic
from ..statistics.series import Series
from ..statistics.standings import Standing
from ..store.records import Board
from . import text
from .document import Cell, Table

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


def interval_cell(statistic: Statistic | None) -> Cell:
    if statistic is None:
        return Cell()
    return Cell(text.signed(statistic.value), text.span(statistic.estimate), statistic.value)


def differences_table(board: Board) -> Table:
    rows = [
        [Cell(key), Cell(text.setting(source)), Cell(text.setting(target))] for key, source, target in board.differences
    ]
    return Table("What differs", ["Setting", "Source", "Target"], rows)


def ranking_table(standing: Standing, matched: Standing | None = None) -> Table:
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
                Cell(str(rank or "ref."), order=rank or 0),
                *_identity_cells(score.series, board, columns),
                headline_cell(score) if board.axis_is_snr else Cell(),
                interval_cell(standing.gap_db(score) if score is not standing.bound else None),
                interval_cell(_mismatch_cost(score, matched)),
                interval_cell(score.mean_log),
                Cell(_notes(score.series, board, all_published)),
            ]
        )
    for series in standing.unscored:
        assert series.problem
        reason = series.problem.message.strip().splitlines()[-1:]
        note = Cell(": ".join([STATUS[series.problem.status], *reason]))
        rows.append([Cell("-"), *_identity_cells(series, board, columns), Cell(), Cell(), Cell(), Cell(), note])
    access = [access_of(series, board) for series in standing.series]
    return Table("Ranking", headers, rows, access).without_empty_columns()


def _identity_cells(series: Series, board: Board, columns: list[str]) -> list[Cell]:
    own = [Cell(series.entry.columns.get(heading, "")) for heading in columns]
    return [Cell(series.label), Cell(access_of(series, board) if series.entry.task else ""), *own]


def headline_cell(score: Score) -> Cell:
    xs = score.series.xs
    if score.snr is None:
        return Cell("not reached")
    if score.below_sweep:
        return Cell(f"≤ {text.setting(xs[0])}", order=xs[0])
    return interval_cell(score.snr)


def _mismatch_cost(score: Score, matched: Standing | None) -> Statistic | None:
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


def rates_table(standing: Standing, metric: Metric) -> Table:
    every = [score.series for score in standing.scores]
    rows = [
        [Cell(text.setting(x), order=x), *(_rate_cell(series.rates[metric][index]) for series in every)]
        for index, x in enumerate(every[0].xs)
    ]
    return Table(metric.upper(), [text.axis_label(standing.board), *(series.label for series in every)], rows)


def _rate_cell(rate: Estimate) -> Cell:
    if not rate.value:
        return Cell(f"< {text.rate(rate.high)}", order=0)
    return Cell(text.rate(rate.value), f"[{text.rate(rate.low)}, {text.rate(rate.high)}]", rate.value)


def cost_tables(standing: Standing) -> dict[str, Table]:
    """One for each kind of hardware, so that no column mixes them."""
    noun = standing.board.wording.sample
    headers = [
        *("Entry", f"One {noun}, median", "95th percentile", f"{noun.capitalize()}s a second, batched"),
        *(f"Adaptation for each {noun}", "Adaptation, once", "Pre-training"),
        *("Trainable parameters", "All parameters", f"Source {noun}s", f"Target {noun}s"),
    ]
    tables: dict[str, Table] = {}
    for score in standing.scores:
        cost, latency = score.series.records[0].cost, score.series.records[0].latency
        if latency:
            table = tables.setdefault(latency.hardware, Table("Latency and cost", headers, []))
            times = (latency.adapt_seconds, cost.adapt_seconds, cost.pretrain_seconds)
            counts = (cost.trainable_parameters, cost.parameters, cost.source_frames, cost.target_frames)
            table.rows.append(
                [
                    Cell(score.series.label),
                    *(Cell(text.duration(time), order=time) for time in (latency.median_seconds, latency.p95_seconds)),
                    Cell(text.significant(latency.frames_per_second), order=latency.frames_per_second),
                    *(Cell(text.duration(time), order=time) for time in times),
                    *(Cell(f"{count:,}" if count else "", order=count) for count in counts),
                ]
            )
            table.access.append(access_of(score.series, standing.board))
    return {hardware: table.without_empty_columns() for hardware, table in tables.items()}


def entries_table(every: list[Series]) -> Table:
    rows = [
        [Cell(part) for part in (entry.label, entry.summary, entry.author, entry.paper, _code(entry))]
        for entry in {series.label: series.entry for series in every}.values()
    ]
    return Table("Entries", ["Entry", "What it is", "Author", "Paper", "Code"], rows).without_empty_columns()


def _code(entry: Declaration) -> str:
    return f"version {entry.version}" if entry.built_in else entry.source_hash[:8]
