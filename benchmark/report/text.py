"""Numbers and names as the reports word them."""

import math
from collections.abc import Sequence
from typing import Any

from ..core.domain import Curve
from ..statistics.budgets import BudgetSweep
from ..statistics.intervals import Estimate
from ..statistics.overall import Gap
from ..statistics.standings import Standing
from ..store.records import Board, Macs


def rate(value: float, digits: int = 2) -> str:
    """An error rate, such as 0.25 or 3.1e-4."""
    if value == 0:
        return "0"
    if float(f"{value:.{digits}g}") >= 0.1:
        return f"{value:.{digits}f}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def signed(value: float) -> str:
    """Two decimals, and no minus on a zero."""
    return f"{round(value, 2) + 0.0:.2f}"


def span(estimate: Estimate) -> str:
    """An interval in brackets, with ? for an open end."""
    return f"[{', '.join(signed(end) if math.isfinite(end) else '?' for end in (estimate.low, estimate.high))}]"


def gap(counted: Gap | None) -> str:
    """One scenario's gap in a cell of a map."""
    if counted is None:
        return "not run"
    if counted.shortfall and all(counted.shortfalls):
        return "unsupp." if counted.shortfall == "unsupported" else counted.shortfall
    return f"{round(counted.db.value, 1) + 0.0:.1f}"


def duration(seconds: float | None) -> str:
    """In s, ms or µs."""
    if seconds is None:
        return ""
    unit, name = next(((unit, name) for unit, name in ((1, "s"), (1e-3, "ms")) if seconds >= unit), (1e-6, "µs"))
    return f"{significant(seconds / unit)} {name}"


def magnitude(count: float) -> str:
    """Such as 950, 12.5 k or 3.10 G."""
    rounded = float(f"{count:.3g}")
    units = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
    return next((f"{significant(rounded / unit)} {name}" for unit, name in units if rounded >= unit), f"{count:.0f}")


def macs(spent: Macs) -> str:
    """With ≥ before a count that has missed work."""
    return ("≥ " if spent.kind == "at least" else "") + magnitude(spent.per_frame)


def significant(value: float) -> str:
    """Three significant digits, without an exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def setting(value: Any) -> str:
    """The value of a scenario's key."""
    if isinstance(value, list):
        return ", ".join(map(setting, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return "n/a" if value is None else str(value)


def points(board: Board, xs: list[float]) -> str:
    """Some points of a sweep, such as `snr_db = 4, 6`."""
    return f"{board.axis} = {setting(xs)}"


def axis_label(board: Board) -> str:
    """The sweep's key, or the task's name for its SNR."""
    return f"{board.wording.snr} (dB)" if board.axis_is_snr else board.axis


def has_log_axis(board: Board, xs: Sequence[float]) -> bool:
    """Whether figures show these rising points on a logarithmic axis."""
    return not board.axis.endswith("_db") and xs[0] > 0 and xs[-1] >= 50 * xs[0]


def budget_labels(sweep: BudgetSweep) -> tuple[str, str]:
    """Of the two axes of a figure over the budgets."""
    board = sweep.board
    budget = f"Budget of target {board.wording.sample}s" if sweep.in_frames else str(board.curve_key)
    quantity = f"Gap to {sweep.bound} at" if sweep.bound else f"{board.wording.snr} for"
    return budget, f"{quantity} {goal(board)} (dB)"


def goal(board: Board) -> str:
    """The target, such as `BLER 1e-2`."""
    level = setting(board.goal) if board.goal >= 0.1 else rate(board.goal).replace(".0e", "e")
    return f"{board.metric.upper()} {level}"


def curve_label(board: Board, curve: Curve) -> str:
    """Empty in a sweep with one key."""
    return "" if curve is None else f"{board.curve_key} = {setting(curve)}"


def table_name(standing: Standing) -> str:
    """The scenario, with the curve where there are several."""
    return ", ".join(filter(None, [standing.board.scenario, curve_label(standing.board, standing.curve)]))


def run_label(board: Board, curve: Curve) -> str:
    """The heading of one table on its scenario's page."""
    frames = "validation frames" if board.split != "test" else ""
    return ", ".join(
        filter(None, [f"Profile {board.profile}", f"seed {board.seed}", curve_label(board, curve), frames])
    )


def some_of(names: Sequence[str], most: int) -> str:
    """The first few, and the number of the others."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def one_line(text: str) -> str:
    """Without line breaks, and without control characters that a terminal would obey."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return " ".join(text.split())
