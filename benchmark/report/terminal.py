"""Blocks on a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from .document import Block, Heading, Paragraph, Table, Verbatim
from .text import one_line

LOG_WIDTH = 200


def show(blocks: Iterable[Block]) -> None:
    console = Console(highlight=False)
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
            case Table(_, headers, rows):
                table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
                for header in headers:
                    table.add_column(Text(one_line(header)), overflow="fold")
                for row in rows:
                    table.add_row(*(_cell(cell.text, cell.detail) for cell in row))
                console.print(table)


def _cell(text: str, detail: str) -> Text:
    return Text.assemble(one_line(text), (f" {one_line(detail)}" if detail else "", "dim"))
