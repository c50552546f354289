"""Fills the marked regions of the docs from the published records."""

import math
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from benchmark.report import markdown, tables, text
from benchmark.report.document import Block, Paragraph, TextCell, TextTable, Verbatim
from benchmark.report.site import Site
from benchmark.statistics.standings import Standing
from benchmark.store.folder import Store

from . import backscatter_paper, drift, flagships, frontier, receiver_paper
from .claims import Claim, Evidence, Result, Setting, Verdict
from .manifest import HEADLINE_ROWS, ONE_FOR_EACH_TASK, stop_options
from .measures import NotMeasured

ROOT = Path(__file__).parents[2]
PAGES = (ROOT / "README.md", *(ROOT / "docs" / f"{name}.md" for name in ("reproduction", "frontier", "drift")))
REGION = re.compile(r"(<!-- From the records, by make docs: (\w+) -->\n).*?(<!-- End -->)", re.DOTALL)


def claim_blocks(
    standings: Sequence[Standing], claims: Sequence[Claim], settings: Sequence[Setting], first_number: int = 1
) -> list[Block]:
    """The count of each verdict, the table with a column for each setting, and the commands behind it."""
    rows, sources = [], []
    for number, claim in enumerate(claims, first_number):
        row = [TextCell(str(number)), TextCell(claim.statement), TextCell(claim.quantity, _limits(claim))]
        row.append(TextCell(claim.paper))
        for setting in settings:
            evidence = Evidence(standings, setting, claim.seeds)
            verdict, words = claim.judge(evidence)
            training = evidence.training if verdict != "not measured" else ""
            row.append(TextCell(f"{verdict}: {words}" if words else verdict, training))
            sources.append((number, evidence))
        rows.append(row)
    headers = ["", "Claim", "Measure, and where it holds", "The paper", *(setting.title for setting in settings)]
    tallies = (
        f"{setting.title}: {_tally([row[column].text.partition(':')[0] for row in rows])}."
        for column, setting in enumerate(settings, -len(settings))
    )
    return [Paragraph(" ".join(tallies)), TextTable("", headers, rows), Verbatim("\n".join(_command_lines(sources)))]


def result_blocks(standings: Sequence[Standing], results: Sequence[Result], setting: Setting) -> list[Block]:
    """The table of our own results, and the commands behind it."""
    rows, sources = [], []
    for number, result in enumerate(results, 1):
        evidence = Evidence(standings, setting)
        try:
            figure = TextCell(result.measure(evidence).words, evidence.training)
        except NotMeasured as reason:
            figure = TextCell("not measured", str(reason))
        rows.append([TextCell(str(number)), TextCell(result.statement), TextCell(result.quantity), figure])
        sources.append((number, evidence))
    return [TextTable("", ["", "Case", "Measure", setting.title], rows), Verbatim("\n".join(_command_lines(sources)))]


def _tally(verdicts: list[str]) -> str:
    return ", ".join(f"{verdict} in {count}" for verdict in get_args(Verdict) if (count := verdicts.count(verdict)))


def _limits(claim: Claim) -> str:
    if math.isfinite(claim.least) and math.isfinite(claim.most):
        return f"{claim.least:g} to {claim.most:g}"
    return f"at least {claim.least:g}" if math.isfinite(claim.least) else f"at most {claim.most:g}"


def _command_lines(sources: Sequence[tuple[int, Evidence]]) -> Iterator[str]:
    """From each row's number and evidence. Scenarios that differ in nothing else share a line."""
    commands: dict[tuple[str, str], dict[str, set[int]]] = {}  # the rows, by scenario and options, and entry
    for number, evidence in sources:
        setting = evidence.setting
        for (scenario, entry), seeds in evidence.asked.items():
            options = f"--profile {setting.profile}{stop_options(scenario, setting.profile, entry)}"
            options += f" --training-seeds {seeds}" if seeds > 1 else ""
            commands.setdefault((scenario, options), {}).setdefault(entry, set()).add(number)
    lines: dict[str, list[str]] = {}
    for (scenario, options), entries in commands.items():
        numbers = ", ".join(map(str, sorted(set().union(*entries.values()))))
        chosen = " ".join(f"--entry {shlex.quote(entry)}" for entry in entries)
        lines.setdefault(f"{chosen} {options}  # {numbers}", []).append(scenario)
    for rest, scenarios in lines.items():
        yield f"benchmark run {' '.join(f'--scenario {scenario}' for scenario in scenarios)} {rest}"


def first_screen_blocks(standings: Sequence[Standing]) -> list[Block]:
    """The README's table of one result for each task."""
    by_name = {standing.board.scenario: standing for standing in standings if standing.board.profile == "standard"}
    rows = []
    for scenario, (task, *labels) in ONE_FOR_EACH_TASK.items():
        standing = by_name[scenario]
        row = [TextCell(task, text.goal(standing.board), link=f"leaderboard/{scenario}/README.md")]
        for score in filter(None, map(standing.find, labels)):
            row += [TextCell(score.series.label), tables.interval_cell(standing.gap_db(score))]
        rows.append(row)
    return [TextTable("", ["Task", "Our entry", "Its gap (dB)", "Baseline", "Its gap (dB)"], rows)]


def headline_blocks(standings: Sequence[Standing]) -> list[Block]:
    """The README's table of the headline rows."""
    rows = []
    for standing in standings:
        board = standing.board
        for label in HEADLINE_ROWS.get(board.scenario, ()) if board.profile == "standard" else ():
            if score := standing.find(label):
                name = TextCell(board.scenario, text.goal(board), link=f"leaderboard/{board.scenario}/README.md")
                gap = None if score is standing.bound else standing.gap_db(score)
                rows.append(
                    [
                        name if label == HEADLINE_ROWS[board.scenario][0] else TextCell(),
                        TextCell(label, score.series.records[0].cost.description),
                        TextCell(tables.access_of(score.series, board)),
                        tables.headline_cell(score),
                        tables.interval_cell(gap),
                    ]
                )
    return [TextTable("", ["Scenario", "Entry", "Target access", "SNR needed (dB)", "Gap to the bound (dB)"], rows)]


def pages(standings: Sequence[Standing]) -> dict[Path, str]:
    """The content that each page should have."""
    first, second = backscatter_paper, receiver_paper
    regions = {
        "one_for_each_task": first_screen_blocks(standings),
        "headlines": headline_blocks(standings),
        "backscatter_paper": claim_blocks(standings, first.CLAIMS, first.SETTINGS),
        "backscatter_timing": claim_blocks(
            standings, first.TIMING_CLAIMS, first.TIMING_SETTINGS, len(first.CLAIMS) + 1
        ),
        "receiver_paper": claim_blocks(standings, second.CLAIMS, second.SETTINGS),
        "flagships": result_blocks(standings, flagships.RESULTS, flagships.SETTING),
        "frontier_scenarios": frontier.scenario_blocks(standings),
        "drift_gains": drift.gain_blocks(standings),
        "frontier_room": frontier.room_blocks(standings),
        "frontier_target_data": frontier.target_data_blocks(standings),
        "frontier_interference": frontier.interference_blocks(standings),
    }

    def filled(match: re.Match[str]) -> str:
        return (
            match[1] + "\n" + "".join(f"{markdown.render_block(block)}\n\n" for block in regions[match[2]]) + match[3]
        )

    return {path: REGION.sub(filled, path.read_text("utf-8")) for path in PAGES}


if __name__ == "__main__":
    for path, content in pages(Site(Store(ROOT / "leaderboard")).standings).items():
        path.write_text(content, "utf-8")
