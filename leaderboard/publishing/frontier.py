"""What the frontier suite shows: the room below the bound, what target data gains, and how interference is rejected."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from benchmark.core.access import Access
from benchmark.core.declaration import Declaration
from benchmark.report import tables, text
from benchmark.report.document import Block, Paragraph, TextCell, TextTable
from benchmark.statistics.overall import by_scenario
from benchmark.statistics.scores import CurveScore
from benchmark.statistics.standings import Standing
from benchmark.statistics.statistic import Statistic

from .manifest import TRANSFERS

SUITE, PROFILE = "frontier", "quick"
CLEAR_DB = 1.0
TRANSFER_STRATEGIES = (*TRANSFERS, "lora", "self-training")
INTERFERER_KEYS = ("target.interferer_power_ratio", "target.narrowband_power_ratio")


@dataclass(frozen=True)
class Excess:
    """The SNR that one row needs, minus what another needs. A headline beyond the sweep counts as the sweep's end."""

    db: Statistic
    is_lower_limit: bool
    is_upper_limit: bool

    @property
    def is_clear(self) -> bool:
        """Whether it is known to be CLEAR_DB or more."""
        return not self.is_upper_limit and self.db.value >= CLEAR_DB


def excess(first: CurveScore | None, second: CurveScore | None) -> Excess | None:
    """None where a row has no score, or both lie beyond the same end of the sweep."""
    if first is None or second is None or first.xs != second.xs:
        return None
    is_lower_limit, is_upper_limit = not first.reaches or second.below_sweep, not second.reaches or first.below_sweep
    if is_lower_limit and is_upper_limit:
        return None
    return Excess(first.crossing - second.crossing, is_lower_limit, is_upper_limit)


def frontier_tables(standings: Sequence[Standing]) -> list[Standing]:
    return [s for s in standings if (s.board.suite, s.board.profile) == (SUITE, PROFILE) and s.board.axis_is_snr]


def budget_tables(standings: Sequence[Standing]) -> list[Standing]:
    """The frontier's tables in which entries adapt on a budget of target data."""
    return [standing for standing in frontier_tables(standings) if _best_adapted(standing)]


def interference_tables(standings: Sequence[Standing]) -> list[Standing]:
    """The tables of any suite that have an interferer, and the receivers `hybrid` and `irc`."""
    return [
        standing
        for standing in standings
        if standing.board.profile == PROFILE and standing.board.axis_is_snr
        if any(standing.board.settings.get(key) for key in INTERFERER_KEYS)
        if standing.find("hybrid") and standing.find("irc")
    ]


def _best(standing: Standing, fits: Callable[[CurveScore], bool] = lambda _: True) -> CurveScore | None:
    return next((score for score in standing.scores if score.series.label in standing.ranks and fits(score)), None)


def _best_adapted(standing: Standing) -> CurveScore | None:
    return _best(standing, lambda score: score.series.entry.uses_budget)


def _best_frozen(standing: Standing) -> CurveScore | None:
    """No adapted entry iterates with the decoder, whose gain would otherwise hide that of the target data."""

    def is_frozen(entry: Declaration) -> bool:
        return entry.access == Access.NONE and entry.columns.get("Decoder") != "used"

    return _best(standing, lambda score: is_frozen(score.series.entry))


def _best_transfer(standing: Standing) -> CurveScore | None:
    return _best(standing, lambda score: score.series.entry.name in TRANSFER_STRATEGIES)


def _room(standing: Standing) -> Excess | None:
    return excess(_best(standing), standing.bound)


def _adaptation_gain(standing: Standing) -> Excess | None:
    return excess(_best_frozen(standing), _best_adapted(standing))


def _transfer_gain(standing: Standing) -> Excess | None:
    return excess(standing.find("no-transfer"), _best_transfer(standing))


def _halves_ircs_gap(standing: Standing) -> bool:
    ours, theirs = (excess(standing.find(label), standing.bound) for label in ("hybrid", "irc"))
    if ours is None or theirs is None or ours.is_lower_limit or theirs.is_upper_limit:
        return False
    return ours.db.value <= theirs.db.value / 2 and standing.ranks["hybrid"] < standing.ranks["irc"]


def _scenarios_where(holds: Callable[[Standing], bool], standings: Sequence[Standing]) -> list[str]:
    """A scenario with several curves counts if it holds on all of them."""
    return [name for name, curves in by_scenario(standings).items() if all(map(holds, curves))]


def _are_clear(*excesses: Excess | None) -> bool:
    return all(each and each.is_clear for each in excesses)


def with_room(standings: Sequence[Standing]) -> list[str]:
    """The frontier scenarios on which the best entry is clearly behind the bound."""
    return _scenarios_where(lambda standing: _are_clear(_room(standing)), frontier_tables(standings))


def where_target_data_pays(standings: Sequence[Standing]) -> list[str]:
    """The frontier scenarios on which both the best adapted entry and the best transfer strategy gain clearly."""
    return _scenarios_where(lambda s: _are_clear(_adaptation_gain(s), _transfer_gain(s)), budget_tables(standings))


def where_hybrid_halves_ircs_gap(standings: Sequence[Standing]) -> list[str]:
    """The scenarios with an interferer on which `hybrid` ranks above `irc`, with at most half of its gap."""
    return _scenarios_where(_halves_ircs_gap, interference_tables(standings))


def scenario_blocks(standings: Sequence[Standing]) -> list[Block]:
    """Each scenario, with the source of its numbers."""
    boards = {s.board.scenario: s.board for s in standings if s.board.suite == SUITE}.values()
    rows = [[page_link(board.scenario), TextCell(board.title), TextCell(board.citation)] for board in boards]
    return [TextTable("", ["Scenario", "Situation", "Source of its numbers"], rows)]


def room_blocks(standings: Sequence[Standing]) -> list[Block]:
    """The bound and the best entry of each table."""

    def cells(standing: Standing) -> list[TextCell]:
        bound = tables.headline_cell(standing.bound) if standing.bound else TextCell("not measured")
        return [TextCell(text.goal(standing.board)), bound, _label(_best(standing)), excess_cell(_room(standing))]

    claim = f"The best entry is {CLEAR_DB:g} dB or more from the bound"
    headers = ["Target", "SNR that the bound needs (dB)", "Best entry", "Its gap (dB)"]
    return _blocks(claim, with_room(standings), frontier_tables(standings), headers, cells)


def target_data_blocks(standings: Sequence[Standing]) -> list[Block]:
    """What adapting gains in each table."""

    def cells(standing: Standing) -> list[TextCell]:
        adapting = [_label(_best_frozen(standing)), _label(_best_adapted(standing))]
        transfer = [_label(_best_transfer(standing)), excess_cell(_transfer_gain(standing))]
        return [*adapting, excess_cell(_adaptation_gain(standing)), *transfer]

    claim = f"Both gains are {CLEAR_DB:g} dB or more"
    headers = ["Best without target data", "Best adapted", "Gain (dB)", "Best transfer", "Gain over no-transfer (dB)"]
    return _blocks(claim, where_target_data_pays(standings), budget_tables(standings), headers, cells)


def interference_blocks(standings: Sequence[Standing]) -> list[Block]:
    """The gaps of `hybrid` and `irc` in each table with an interferer."""

    def cells(standing: Standing) -> list[TextCell]:
        return [excess_cell(excess(standing.find(label), standing.bound)) for label in ("hybrid", "irc")]

    claim = "The receiver hybrid ranks above irc, with at most half of its gap,"
    headers = ["Gap of hybrid (dB)", "Gap of irc (dB)"]
    return _blocks(claim, where_hybrid_halves_ircs_gap(standings), interference_tables(standings), headers, cells)


def _blocks(
    claim: str,
    holds_on: Collection[str],
    standings: Sequence[Standing],
    headers: list[str],
    cells: Callable[[Standing], list[TextCell]],
) -> list[Block]:
    rows = [[page_link(s.board.scenario, text.curve_label(s.board, s.curve)), *cells(s)] for s in standings]
    count = f"{claim} on {len(holds_on)} of these {len(by_scenario(standings))} scenarios."
    return [Paragraph(count), TextTable("", ["Scenario", *headers], rows)]


def page_link(scenario: str, detail: str = "") -> TextCell:
    return TextCell(scenario, detail, link=f"../leaderboard/{scenario}/README.md")


def _label(score: CurveScore | None) -> TextCell:
    return TextCell(score.series.label if score else "none has a score")


def excess_cell(found: Excess | None) -> TextCell:
    if found is None:
        return TextCell("not measured")
    sign = "> " * found.is_lower_limit + "< " * found.is_upper_limit
    return TextCell(sign + text.signed(found.db.value), text.span(found.db.estimate))
