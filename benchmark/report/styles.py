"""Each entry's colour, marker and dashes. They follow from its label alone, so they are the same in every figure."""

from dataclasses import dataclass
from functools import cache

from ..entries.registry import built_in_entries
from ..hashing import derive_seed
from ..store.records import Declaration

# Okabe and Ito's palette for the colour-blind, less its yellow, which is too pale for a line.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
# In greyscale the markers alone tell entries apart. Outside entries get shapes that no built-in one has.
MARKERS = ("o", "s", "^", "v", "D", "P", "X", "<", ">", "p", "d", "*", "h", "H", (4, 1, 0), (3, 1, 0))
OUTSIDE_MARKERS = ("+", "x", "1", "2", "3", "4", "|")
DASHES = ("-", "-.", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))


@dataclass(frozen=True)
class Style:
    colour: str
    marker: object
    dashes: object


@cache
def _built_in_places(task: str) -> dict[str, int]:
    return {name: place for place, name in enumerate(spec.name for spec in built_in_entries() if spec.task == task)}


def style_of(entry: Declaration) -> Style:
    place = _built_in_places(entry.task).get(entry.label)
    if place is None:
        rest, colour = divmod(derive_seed(entry.label), len(COLOURS))
        dashes, marker = divmod(rest, len(OUTSIDE_MARKERS))
        return Style(COLOURS[colour], OUTSIDE_MARKERS[marker], DASHES[dashes % len(DASHES)])
    colour_name = "#000000" if entry.bound else COLOURS[place % len(COLOURS)]
    return Style(colour_name, MARKERS[place % len(MARKERS)], "--" if entry.access.is_genie else "-")
