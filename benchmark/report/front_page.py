"""The index page: for each task and profile, the overall ranking and the scenarios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.files import folder_name
from ..core.task import PROFILES
from ..statistics.intervals import Estimate
from ..statistics.overall import Gap, Overall, comparable, overall
from ..statistics.standings import Standing
from ..store.records import Board
from . import tables, text
from .document import Block, Heading, Links, Paragraph, Picture, TextCell, TextTable


@dataclass(frozen=True)
class Section:
    """The tables of one task at one profile."""

    task: str
    profile: str
    standings: list[Standing]

    @property
    def board(self) -> Board:
        """Any one of its boards, for the task's wording."""
        return self.standings[0].board

    @cached_property
    def compared(self) -> list[Standing]:
        """The tables that enter overall scores."""
        return comparable(self.standings)

    @cached_property
    def overall(self) -> list[Overall]:
        """Best first."""
        return overall(self.compared)

    @property
    def has_overview(self) -> bool:
        """Whether there is more than one table to take a mean over."""
        return len(self.compared) > 1 and bool(self.overall)

    @cached_property
    def timed(self) -> tuple[str, list[Overall]]:
        """The hardware that timed most entries with an overall score, and those entries."""
        scored = [result for result in self.overall if result.mean]
        names = sorted({hardware for result in scored for hardware in result.seconds_per_frame})
        groups = [(name, [result for result in scored if name in result.seconds_per_frame]) for name in names]
        return max(groups, key=lambda group: len(group[1]), default=("", []))

    def stem(self, figure: str) -> str:
        """The name of a figure's files, without a suffix."""
        return f"{self.task}-{self.profile}-{figure}"


def sections(standings: Sequence[Standing]) -> list[Section]:
    """By task, the most thorough profile first."""
    every = (
        Section(task, profile, [s for s in standings if (s.board.task, s.board.profile) == (task, profile)])
        for task in sorted({standing.board.task for standing in standings})
        for profile in reversed(PROFILES)
    )
    return [section for section in every if section.standings]


def page(parts: Sequence[Section]) -> Iterator[Block]:
    """The whole index page."""
    yield Heading(1, "Mismatch Bench results")
    yield Links({"All tables and curves on one offline page": "index.html"})
    for section in parts:
        yield Heading(2, f"{section.board.wording.title}, profile {section.profile}")
        if section.has_overview:
            yield from _overview(section)
        yield _scenarios_table(section)


def gap_text(gap: Gap | None, decimals: int = 2) -> str:
    """With > before a lower bound."""
    if gap is None:
        return ""
    return f"{'> ' if gap.at_least else ''}{round(gap.db, decimals) + 0.0:.{decimals}f}"


def _gap_cell(gap: Gap | None, interval: Estimate | None = None) -> TextCell:
    if gap is None:
        return TextCell("no score")
    return TextCell(gap_text(gap), text.span(interval) if interval else "", gap.db)


def _overview(section: Section) -> Iterator[Block]:
    rows = []
    for result in section.overall:
        scored = sum(gap is not None for gap in result.gaps)
        names = [TextCell(result.series.label), TextCell(tables.access_of(result.series, section.board))]
        gaps = [_gap_cell(result.mean, result.interval), _gap_cell(result.worst)]
        rows.append([*names, *gaps, TextCell(f"{scored} of {len(result.gaps)}", order=scored)])
    headers = ["Entry", "Access", "Mean gap (dB)", "Worst gap (dB)", "Scenarios scored"]
    yield TextTable("Overall", headers, rows, [row[1].text for row in rows])
    yield Paragraph(
        "Gaps are to the genie, over the scenarios with one SNR curve on which it reaches the target. Where an entry "
        "misses the target, its gap counts up to the end of the sweep, and > marks the result as a lower bound. "
        "Brackets hold 95% intervals over the frames of these scenarios, and ? is an end beyond a sweep. "
        "An entry that lacks a scenario gets no overall score."
    )
    yield Picture(section.stem("gaps"), "The gap of each entry in each scenario")
    if section.timed[1]:
        yield Picture(section.stem("speed"), "Mean gap against time")


def _scenarios_table(section: Section) -> TextTable:
    rows = []
    for standing in section.standings:
        board = standing.board
        leaders = [score for score in standing.scores if standing.ranks.get(score.series.label) == 1]
        name = TextCell(
            board.scenario, text.curve_label(board, standing.curve), link=f"{folder_name(board.scenario)}/README.md"
        )
        names = [score.series.label for score in leaders]
        first = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
        gap = tables.interval_cell(standing.gap_db(leaders[0]) if leaders else None)
        rows.append([name, TextCell(board.title), TextCell(first), gap])
    return TextTable(
        "Scenarios", ["Scenario", "Title", "Rank 1", "Best gap to genie (dB)"], rows
    ).without_empty_columns()
