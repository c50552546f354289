"""Blocks on a terminal."""

import io
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from .document import Block, Heading, Paragraph, TextCell, TextTable, Verbatim
from .text import one_line

LOG_WIDTH = 200
# A wider cell is prose, and may wrap down to this.
WIDEST_UNBROKEN = 28
COLUMN_GAP = 2


def show(blocks: Iterable[Block]) -> None:
    """Print them. Pictures and links are left out."""
    console = Console(highlight=False)
    if isinstance(console.file, io.TextIOWrapper):
        console.file.reconfigure(errors="replace")  # a terminal or a log may lack a table's characters
    if not console.is_terminal:
        console.width = LOG_WIDTH
    for block in blocks:
        match block:
            case Heading(_, text):
                console.print(Text(f"\n{one_line(text)}", style="bold"), soft_wrap=True)
            case Paragraph(text):
                console.print(Text(one_line(text)), soft_wrap=True)
            case Verbatim(text):
                console.print(Text(text), soft_wrap=True)
            case TextTable():
                for part in _parts(block, console.width):
                    console.print("", part, sep="\n")


def _parts(table: TextTable, width: int) -> Iterator[RichTable]:
    """A table that is too wide comes in parts, each with the rows' names, so that no number is broken in two."""
    columns = [[_cell(row[index]) for row in table.rows] for index in range(len(table.headers))]
    natural = [
        max(*map(len, [*header.split(), ""]), 1, *(cell.cell_len for cell in cells))
        for header, cells in zip(table.headers, columns, strict=True)
    ]
    name = table.headers.index("Entry") if "Entry" in table.headers else 0
    needed = [
        COLUMN_GAP + (size if index == name else min(size, WIDEST_UNBROKEN)) for index, size in enumerate(natural)
    ]
    groups = [list(range(name + 1))]
    for index in range(name + 1, len(columns)):
        if sum(needed[each] for each in (*groups[-1], index)) - COLUMN_GAP > width and groups[-1][-1] != name:
            groups.append([name])
        groups[-1].append(index)
    for group in groups:
        part = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        roomy = sum(COLUMN_GAP + max(natural[index], len(table.headers[index])) for index in group) <= width
        for index in group:
            fixed = not roomy and natural[index] + COLUMN_GAP == needed[index]
            part.add_column(
                Text(one_line(table.headers[index])), width=natural[index] if fixed else None, overflow="fold"
            )
        for row in zip(*(columns[index] for index in group), strict=True):
            part.add_row(*row)
        yield part


def _cell(cell: TextCell) -> Text:
    return Text.assemble(one_line(cell.text), (f" {one_line(cell.detail)}" if cell.detail else "", "dim"))
