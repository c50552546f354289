"""A page as plain text in blocks. Each output format escapes that text its own way, and in one place."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TextCell:
    """One cell of a TextTable."""

    text: str = ""
    detail: str = ""
    """Set smaller: an interval, or a remark."""
    order: float | None = None
    """What the cell sorts by, if not its text."""
    link: str = ""
    """A relative path of our own making."""


@dataclass(frozen=True)
class TextTable:
    """Rows of cells under headers. `name` is for formats that label their tables."""

    name: str
    headers: list[str]
    rows: list[list[TextCell]]
    access: list[str] = field(default_factory=list)
    """For filters: that of each row's entry, where rows are entries."""

    def without_empty_columns(self) -> "TextTable":
        """Without the columns in which no row has any text."""
        kept = [index for index in range(len(self.headers)) if any(row[index].text for row in self.rows)]
        rows = [[row[index] for index in kept] for row in self.rows]
        return TextTable(self.name, [self.headers[index] for index in kept], rows, self.access)


@dataclass(frozen=True)
class Heading:
    """Level 1 is the page's title."""

    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """Text that keeps its lines, such as a traceback."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A figure, with a description for those who cannot see it."""

    stem: str
    """Of the PNG and PDF beside the page."""
    description: str


@dataclass(frozen=True)
class Links:
    """A line of links: the relative path for each text."""

    targets: dict[str, str]


Block = Heading | Paragraph | TextTable | Verbatim | Picture | Links
