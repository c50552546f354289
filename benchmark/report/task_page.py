"""The page of one task at one profile: the overall score of each suite, and the scenarios."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ..statistics.overall import Gap, Overall, Shortfall, by_scenario
from ..statistics.standings import ORACLE
from ..statistics.suites import Suite
from ..store.records import Board
from . import addresses, charts, leaders, tables, text
from .document import Address, Block, Heading, Links, Page, Paragraph, Picture, TextCell, TextTable, Verbatim
from .glossary import COST_KEY, SCORE_KEY
from .sections import Group, Section

SHORTFALLS: dict[Shortfall, str] = {"missed": "misses the target", "unsupported": "not supported", "failed": "failed"}
LACKS = {
    "not run": "Not run",
    "changed": "Run last with other settings, points or target than the built-in scenario has",
    "no bound": f"Without the bound, which --entry {ORACLE} adds",
}


def page(section: Section, parts: Sequence[Section]) -> Page:
    """`parts` are all sections of the folder."""
    address = addresses.of_task(section.task, section.profile)
    return Page(address, list(_blocks(section, parts)), section.task, section.entries)


def links(section: Section, parts: Sequence[Section]) -> dict[str, Address]:
    """To the pages of the section's task."""
    profiles = [each.profile for each in parts if each.task == section.task]
    return {f"Profile {profile}": addresses.of_task(section.task, profile) for profile in profiles} | {
        "Compare two entries": addresses.of_comparison(section.task, section.profile)
    }


def cost_blocks(section: Section) -> Iterator[Block]:
    """The overall scores against time and against MACs, as far as those are known."""
    if groups := section.timed_groups:
        yield Picture(section.stem("speed"), "Mean gap against time", [charts.cost(section, each) for each in groups])
        yield from _left_out("time", [(group, group.timed[1]) for group in groups])
    if groups := section.counted_groups:
        yield Picture("", "Mean gap against MACs", [charts.work(section, group) for group in groups])
        yield from _left_out("MACs", [(group, group.counted) for group in groups])


def _left_out(cost: str, plotted: Sequence[tuple[Group, list[Overall]]]) -> Iterator[Block]:
    """Without this, a plot that lacks the leader would show another entry as the best."""
    labels: list[str] = []
    for group, results in plotted:
        shown = {result.series.label for result in results}
        labels += [each.series.label for each in group.scored if each.series.label not in shown]
    if labels:
        names = text.some_of(list(dict.fromkeys(labels)), 5)
        yield Paragraph(f"For lack of measurements on enough scenarios, a plot against {cost} leaves out {names}.")


def _blocks(section: Section, parts: Sequence[Section]) -> Iterator[Block]:
    yield Heading(1, section.title)
    yield Links({"Front page": Address(addresses.FRONT.markdown)} | links(section, parts))
    if section.groups:
        yield Paragraph(SCORE_KEY)
    yield from _scores(section, {standing.board.scenario for standing in section.standings})
    if section.groups:
        yield Heading(2, "Each entry's gap in each scenario")
        yield Picture(section.stem("gaps"), "The gap of each entry in each scenario", _gaps_table(section))
    if costs := list(cost_blocks(section)):
        yield from (Heading(2, "Gap against cost"), Paragraph(COST_KEY))
        yield from costs
    yield Heading(2, "Scenarios")
    yield leaders.scenarios_table([(section, standing) for standing in section.standings])
    yield Heading(2, "Entries")
    yield tables.entries_table(section.task, [section.entries[label] for label in sorted(section.entries)])


def summary(parts: Sequence[Section], boards: Sequence[Board]) -> Iterator[Block]:
    """What a run prints last, for each task of which it had several scenarios."""
    has_scores = False
    for section in parts:
        names = {board.scenario for board in boards if (board.task, board.profile) == (section.task, section.profile)}
        if len(names) > 1 and (blocks := list(_scores(section, names))):
            has_scores |= any(isinstance(block, TextTable) for block in blocks)
            yield from (Heading(1, section.title), *blocks)
    if has_scores:
        yield Paragraph(SCORE_KEY)


def _scores(section: Section, scenarios: Collection[str]) -> Iterator[Block]:
    """What there is to say of the suites and groups that have any of `scenarios`."""
    for group in section.groups:
        if any(name in scenarios for name in group.scenarios):
            yield Heading(2, group.title)
            yield Paragraph(" ".join(_basis(group)))
            yield _overall_table(group, section.board)
    for suite in section.suites:
        if suite.lacking and any(name in scenarios for name in suite.scenarios):
            yield from _incomplete(suite, section.board)


def _basis(group: Group) -> Iterator[str]:
    """Sentences on what the group's scores rest on."""
    bounds = [(standing, standing.bound) for standing in group.standings if standing.bound]
    gap = f"the mean gap to {' or '.join(sorted({bound.series.label for _, bound in bounds}))}"
    if group.suite:
        yield f"The score is {gap} over all of the suite's scenarios with an SNR axis, {len(group.scenarios)} in all."
    else:
        yield "This is no suite's score, and holds for this folder alone."
        yield f"It is {gap} over {', '.join(group.scenarios)}."
    if outside := dict.fromkeys(standing.board.scenario for standing, _ in bounds if not standing.bound_crosses):
        yield (
            f"On {', '.join(outside)} the bound does not cross the target within the sweep, so gaps are measured "
            "from the sweep's nearer end."
        )


def _incomplete(suite: Suite, board: Board) -> Iterator[Block]:
    yield Heading(2, f"Suite {suite.name} has no score yet")
    sentences = [f"The score needs {len(suite.scenarios)} scenarios, and this folder lacks {len(suite.lacking)}."]
    for lack, words in LACKS.items():
        if names := [name for name, own in suite.lacking.items() if own == lack]:
            sentences.append(f"{words}: {', '.join(names)}.")
    yield Paragraph(" ".join([*sentences, "To complete it, run this with your --entry and --out options:"]))
    options = {"scenario": suite.name, "profile": board.profile, "seed": board.seed, "split": board.split}
    unusual = [f"--{name} {value}" for name, value in options.items() if value not in ("quick", 0, "test")]
    yield Verbatim(f"benchmark run {' '.join(unusual)}")


def _overall_table(group: Group, board: Board) -> TextTable:
    rows = []
    for result in group.by_score:
        gaps = [gap for gap in result.gaps.values() if gap]
        numbers = [TextCell("no score"), TextCell()]
        if score := result.score:
            largest = max(gap.db.value for gap in gaps)
            numbers = [
                tables.estimate_cell(score),
                TextCell(text.signed(largest), order=largest),
            ]
        names = [TextCell(result.series.label), TextCell(tables.access_of(result.series, board))]
        rows.append([*names, *numbers, tables.macs_cell(result.macs), TextCell("; ".join(notes(result)))])
    headers = ["Entry", "Access", "Mean gap (dB)", "Largest gap (dB)", f"MACs a {board.wording.sample}", "Notes"]
    return TextTable("Overall", headers, rows).without_empty_columns()


def notes(result: Overall) -> Iterator[str]:
    """What a reader of an overall score should know."""
    if result.series.entry.access.is_genie:
        yield "reference"
    counts = Counter((gap.shortfall, all(gap.shortfalls)) for gap in result.gaps.values() if gap)
    for (kind, words), is_whole in itertools.product(SHORTFALLS.items(), (True, False)):
        if count := counts[kind, is_whole]:
            yield f"{words} on {'' if is_whole else 'some curves of '}{count} of {len(result.gaps)}"
    if lacking := [name for name, gap in result.gaps.items() if gap is None]:
        yield f"not run, or run with other code, on {text.some_of(lacking, 2)}"


def _gaps_table(section: Section) -> TextTable:
    """Scenarios down and entries across."""
    labels = list(dict.fromkeys(result.series.label for group in section.groups for result in group.by_score))
    rows = []
    for group in section.groups:
        gaps = {result.series.label: result.gaps for result in group.overall}
        for name, curves in by_scenario(group.standings).items():
            cells = [_gap_cell(gaps.get(label, {}).get(name)) for label in labels]
            rows.append([TextCell(name, link=addresses.of_standing(curves[0])), TextCell(group.suite or ""), *cells])
    return TextTable("Gap to the bound (dB)", ["Scenario", "Suite", *labels], rows)


def _gap_cell(gap: Gap | None) -> TextCell:
    return TextCell(text.gap(gap), order=gap.db.value, shade=charts.shade(gap)) if gap else TextCell(text.gap(gap))
