"""Journal figures from stored records."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..core.domain import Curve
from ..core.errors import BadInput
from ..core.files import write_atomically
from ..core.values import parse_value
from ..report.figures import DOUBLE_COLUMN_INCHES, METADATA, SINGLE_COLUMN_INCHES, curves_figure, to_bytes
from ..report.matrix import matrix_of
from ..report.matrix_figure import matrix_figure
from ..report.ownership import refuse_foreign
from ..report.styles import distinct_styles, style_of
from ..report.text import setting
from ..statistics.standings import Standing, standings
from ..store.folder import Store
from .choosing import Named, stored_boards, with_names
from .compare import labels_in, stored_label

WIDTHS = {"single": SINGLE_COLUMN_INCHES, "double": DOUBLE_COLUMN_INCHES}


def plot(
    scenario: str | Path,
    entries: Named = None,
    *,
    out: str | Path = "results",
    profile: str | None = None,
    curve: Curve = None,
    metric: str | None = None,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    width: str | float = "single",
) -> Figure:
    """Error rate against the sweep, from the records in `out`. Its `savefig` embeds TrueType fonts.

    `entries` are the rows to show, or a mapping from them to their labels. `styles` maps rows to matplotlib's line
    properties, such as `{"color": "red", "marker": "o"}`. `width` is `single`, `double` or inches. Left out, `profile`
    is the most thorough one stored, and `curve`, in a sweep with two keys, the last. A train-by-test matrix gives its
    heat map, unless a `curve` is chosen.
    """
    store = Store(Path(out))
    (board,) = stored_boards(store.existing_boards(), [scenario], profile, store.root)
    curves = [standing for standing in standings(board, store.records(board)) if standing.scores]
    if curves and curve is None and (matrix := matrix_of(curves)):
        if metric or styles or xlim or ylim:
            raise BadInput("A heat map takes no metric, styles or limits. Leave them out, or choose a curve.")
        names = {stored_label(entry, labels_in(curves)): name for entry, name in with_names(entries).items()}
        for label in names.keys() - matrix.cells:
            raise BadInput(f"{label}: it has no panel, since it has no score or is the bound. Leave it out.")
        return matrix_figure(matrix, {label: name or label for label, name in names.items()}, _inches(width))
    standing = _chosen_curve(curves, curve, f"{out}: {board.scenario}")
    labels = {stored_label(entry, labels_in([standing])): label for entry, label in with_names(entries).items()}
    scores = [standing.find(label) for label in labels] or [*standing.scores]
    if None in scores:
        raise BadInput(f"{list(labels)[scores.index(None)]}: it has no score on {board.scenario}. Leave it out.")
    if metric not in (None, "ber", "bler"):
        raise BadInput(f"metric: unknown value '{metric}'. Use ber or bler.")
    if any(limits and not lowest < limits[0] < limits[1] for limits, lowest in ((xlim, -1e300), (ylim, 0))):
        raise BadInput("limits: give the lower one first, and error rates above zero.")
    shown = [score.series for score in scores if score]
    declared = [series.entry for series in shown]
    usual = distinct_styles(declared, board) if labels else [style_of(entry, board) for entry in declared]
    looks = {series.label: style.look for series, style in zip(shown, usual, strict=True)}
    for entry, properties in (styles or {}).items():
        if (label := stored_label(entry, labels_in([standing]))) not in looks:
            raise BadInput(f"style: {label} is not in the figure. Add it to the entries, or leave its style out.")
        looks[label] |= _line_properties(label, properties)
    return curves_figure(
        standing,
        shown,
        metric=metric,  # type: ignore[arg-type]
        labels={entry: label for entry, label in labels.items() if label},
        looks=list(looks.values()),
        width_inches=_inches(width),
        xlim=xlim,
        ylim=ylim,
    )


def _chosen_curve(curves: Sequence[Standing], curve: Curve, where: str) -> Standing:
    """From the command line, a number comes as text."""
    wanted = (curve, parse_value(curve)) if isinstance(curve, str) else (curve,)
    found = [standing for standing in curves if curve is None or standing.curve in wanted]
    if not found:
        known = ", ".join(setting(standing.curve) for standing in curves if standing.curve is not None)
        raise BadInput(f"{where} has no such scores. Its curves are: {known or 'none'}.")
    return found[-1]


def _line_properties(label: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Under their full names, once matplotlib has accepted them."""
    try:
        properties = normalize_kwargs(dict(given), Line2D)
        Line2D([], [], **properties)
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInput(
            f"style of {label}: {error}. Use matplotlib's line properties, such as color, marker and linestyle."
        ) from None
    return properties


def _inches(width: str | float) -> float:
    try:
        inches = WIDTHS.get(str(width)) or float(width)
    except ValueError:
        inches = 0
    if not 2 <= inches <= 20:
        raise BadInput(f"width: '{width}' is not allowed. Use single, double, or 2 to 20 inches.")
    return inches


def write_plot(file: Path, scenario: str, entries: Mapping[str, str], **options: Any) -> None:
    """Save `plot`'s figure, in the format of the file's suffix. A file that is not ours is never overwritten."""
    kind = file.suffix.lower().removeprefix(".")
    if kind not in METADATA:
        raise BadInput(f"--file: cannot write {file}. End it in .{', .'.join(METADATA)}.")
    refuse_foreign([file], "--file")
    write_atomically(file, to_bytes(plot(scenario, entries, **options), kind, dpi=600))
