"""One self-contained page: sortable tables, a filter by access, and curves that can be switched off."""

import base64
import hashlib
from collections.abc import Callable, Iterable
from html import escape
from importlib import resources

from .document import Block, Heading, Paragraph, Picture, TextCell, TextTable, Verbatim
from .markdown import MARK
from .svg import inline


def render(sections: Iterable[tuple[str, str]], accesses: Iterable[str]) -> str:
    """`sections` are (anchor, HTML)."""
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{allowed}'"
    boxes = "".join(_checkbox(access, f'data-filter="{escape(access)}"') for access in accesses)
    body = "\n".join(f'<section id="{escape(anchor)}">\n{content}\n</section>' for anchor, content in sections)
    return (
        f'<!DOCTYPE html>\n{MARK}\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
        f"<title>Mismatch Bench results</title>\n<style>{style}</style>\n"
        f'<nav><a href="#top">Top</a> <span>Access:</span> {boxes}</nav>\n{body}\n<script>{script}</script>\n</html>\n'
    )


def section(blocks: Iterable[Block], picture: Callable[[str], str]) -> str:
    """`picture` gives the HTML of a figure, from its stem."""
    return "\n".join(picture(block.stem) if isinstance(block, Picture) else _block(block) for block in blocks)


def figure(svg: str, name: str, curves: Iterable[tuple[str, str]], classes: dict[str, str]) -> str:
    """`curves` are the (label, access) of the drawing's curve-0, curve-1, ... A page's drawings share `classes`."""
    drawing = inline(svg, f"f{hashlib.sha256(name.encode()).hexdigest()[:6]}", classes)
    boxes = "".join(
        _checkbox(label, f'data-toggle="{number}" data-access="{escape(access)}"')
        for number, (label, access) in enumerate(curves)
    )
    return f"<figure>{drawing}<figcaption>{boxes}</figcaption></figure>"


def _checkbox(label: str, attributes: str) -> str:
    return f'<label><input type="checkbox" checked {attributes}> {escape(label)}</label>'


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Paragraph(text):
            return f"<p>{escape(text)}</p>"
        case Verbatim(text):
            return f"<pre>{escape(text)}</pre>"
        case TextTable(_, headers, rows, access):
            head = "".join(f"<th><button>{escape(header)}</button></th>" for header in headers)
            marks = [f' data-access="{escape(each)}"' for each in access] or [""] * len(rows)
            body = "\n".join(f"<tr{mark}>{''.join(map(_cell, row))}" for mark, row in zip(marks, rows, strict=True))
            return f'<div class="table"><table><thead><tr>{head}</thead><tbody>\n{body}</tbody></table></div>'
    return ""


def _cell(cell: TextCell) -> str:
    text = f'<a href="#s-{cell.link.partition("/")[0]}">{escape(cell.text)}</a>' if cell.link else escape(cell.text)
    order = "" if cell.order is None else f' data-order="{cell.order:.5g}"'
    return f"<td{order}>{text}" + (f"<small>{escape(cell.detail)}</small>" if cell.detail else "")
