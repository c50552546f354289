"""All the pages and figures of a results folder, from its records alone."""

import itertools
import pkgutil
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.domain import Curve
from ..core.files import write_atomically
from ..core.hashing import digest, file_digest
from ..statistics.budgets import budget_sweep, sweeps_budget
from ..statistics.standings import Standing, standings
from ..statistics.timeline import shown_point, timelines
from ..store.folder import Store, most_thorough_first
from ..store.published import is_published
from ..store.records import Board
from . import (
    addresses,
    comparison_page,
    drift,
    entry_page,
    front_page,
    html,
    latex,
    markdown,
    matrix,
    results,
    scenario_page,
    summary,
    task_page,
)
from .addresses import Repository
from .document import Address, Block, Page, Paragraph, Picture, TextTable
from .ownership import is_ours, refuse_foreign
from .sections import Section, sections

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DRAWINGS = ".drawings"
# The published folder is under version control, so it leaves these files to a copy of it.
ON_DEMAND = (".html", ".js", ".css", ".pdf", ".tex", drift.FILE)


def files_to_write(store: Store, board: Board, curves: Iterable[Curve]) -> list[Path]:
    """The pages and figures that a run of this board may write."""
    folder = store.scenario_folder(board.scenario)
    stems = [folder / scenario_page.figure_stem(Standing(board, curve, [], [])) for curve in curves]
    stems += [stem.with_name(drift.figure_stem(stem.name)) for stem in stems if board.drift]
    stems += [folder / scenario_page.map_stem(site_map) for site_map in board.maps.values()]
    stems += [folder / scenario_page.budget_stem(board)] if sweeps_budget(board) else []
    stems += [folder / matrix.figure_stem(board)] if board.pairs else []
    stems += [store.root / Section(board.task, board.profile, []).stem(name) for name in ("gaps", "speed")]
    figures = [Path(f"{stem}.{kind}") for stem in stems for kind in ("png", "pdf")]
    own = ["results.csv", "tables.tex", *[drift.FILE] * bool(board.drift)]
    pages = [addresses.FRONT, addresses.of_scenario(board)]
    pages += [place(board.task, board.profile) for place in (addresses.of_task, addresses.of_comparison)]
    shared = [summary.FILE, summary.FORGETTING_FILE, *html.ASSETS]
    shared += [path for page in pages for path in (page.markdown, page.html) if path]
    return [*(store.root / path for path in shared), *(folder / name for name in own), *figures]


class Site:
    """The tables of a results folder, and its pages. With `scenario`, only that scenario's own."""

    def __init__(self, store: Store, scenario: str | None = None) -> None:
        self._store, self._scenario = store, scenario
        boards = most_thorough_first(store.boards())
        self._boards = {(b.scenario, b.profile): b for b in boards if scenario in (None, b.scenario)}
        self._standings = {key: standings(board, store.records(board)) for key, board in self._boards.items()}

    def standings_of(self, board: Board) -> list[Standing]:
        """The curves of one board, which need not be the one that the pages show."""
        key = board.scenario, board.profile
        is_shown = key in self._boards and digest(self._boards[key].settings) == digest(board.settings)
        return self._standings[key] if is_shown else standings(board, self._store.records(board))

    @property
    def standings(self) -> list[Standing]:
        """By scenario, the most thorough profile first."""
        return [standing for curves in self._standings.values() for standing in curves]

    @cached_property
    def sections(self) -> list[Section]:
        """The tables of each task and profile."""
        return sections(self.standings, self._store.suite_lists())

    def write(self, *, figures: bool = True, repository: Repository | None = None) -> None:
        """Files that are up to date are left alone. With a `repository`, the site links to its code and manual."""
        with self._store.locked():
            pages = Pages(self._store, self.standings, self.sections if self._scenario is None else None, repository)
            files: dict[Path, str | bytes] = dict(pages.texts(with_figures=figures))
            if figures:
                files |= {path: make() for path, make in pages.figure_makers.items()}
            refuse_foreign(files)
            for path, content in files.items():
                encoded = content.encode() if isinstance(content, str) else content
                if not path.exists() or path.read_bytes() != encoded:
                    write_atomically(path, encoded)
            for path in self._left_over({*files, *pages.figure_makers}) if self._scenario is None else ():
                path.unlink()

    def outdated(self) -> list[Path]:
        """Figures differ between matplotlib releases, and the site with its links, so they only have to exist."""
        pages = Pages(self._store, self.standings, self.sections)
        texts = dict(pages.texts())
        wanted = [*texts, *pages.figure_makers]
        missing = [path for path in wanted if not path.is_file()]
        compared = [path for path in texts if path.is_file() and path.suffix != ".html"]
        changed = [path for path in compared if path.read_text("utf-8") != texts[path]]
        return changed + missing + self._left_over(set(wanted))

    def _left_over(self, wanted: Container[Path]) -> list[Path]:
        """The pages of entries that no table shows any more, and what the published folder leaves out."""
        patterns = [f"{addresses.ENTRIES_FOLDER}/*/*"]
        patterns += ["*.png", "*/*.png", f"*/{drift.FILE}"] if is_published(self._store) else []
        files = (path for pattern in patterns for path in self._store.root.glob(pattern))
        return sorted(path for path in files if path not in wanted and is_ours(path))


class Pages:
    """What one write puts down: all of the folder, or without `front` only the folders of these standings."""

    def __init__(
        self, store: Store, standings: list[Standing], front: list[Section] | None, repository: Repository | None = None
    ) -> None:
        self._store, self._standings, self._is_whole = store, standings, front is not None
        self._sections = front or []
        self._absent = ON_DEMAND if is_published(store) else ()
        self._repository = Repository(Address("..")) if is_published(store) else repository or Repository()

    def texts(self, *, with_figures: bool = True) -> Iterator[tuple[Path, str]]:
        """The files that need no figure, with their content. Without figures, the site links only to those on disk."""
        printed = {path for path in self.figure_makers if with_figures or path.is_file()}
        for name, group in itertools.groupby(self._standings, lambda standing: standing.board.scenario):
            own, folder = list(group), self._store.scenario_folder(name)
            pages = list(scenario_page.pages(own, self._standings, self._repository))
            yield from self._rendered(pages, printed)
            yield folder / "results.csv", results.render(own)
            if ".tex" not in self._absent:
                yield folder / "tables.tex", latex.render(pages[0].blocks)
            if any(standing.board.drift for standing in own) and not drift.FILE.endswith(self._absent):
                yield folder / drift.FILE, drift.render(own)
        if self._has_site:
            yield from ((self._store.root / path, content) for path, content in html.assets())
        if self._is_whole:
            yield from ((self._store.root / name, text) for name, text in summary.render(self._standings).items())
            yield from self._rendered(self._pages_over_all_scenarios(), printed)

    @property
    def _has_site(self) -> bool:
        return ".html" not in self._absent

    def _pages_over_all_scenarios(self) -> Iterator[Page]:
        yield front_page.page(self._sections, self._repository)
        for section in self._sections:
            yield task_page.page(section, self._sections)
            if self._has_site:
                yield comparison_page.page(section, self._sections)
        yield from entry_page.pages(self._sections, self._repository)

    def _rendered(self, pages: Iterable[Page], printed: Container[Path]) -> Iterator[tuple[Path, str]]:
        menu = front_page.project_links(self._repository)
        for page in pages:
            if path := page.address.markdown:
                blocks = _lacking_figures(page.blocks, self._store.root / path, self.figure_makers, _in_words)
                yield self._store.root / path, markdown.render(blocks, self._absent, path)
            if (path := page.address.html) and self._has_site:
                blocks = _lacking_figures(page.blocks, self._store.root / path, printed, partial(replace, stem=""))
                yield self._store.root / path, html.render(replace(page, blocks=blocks), menu)

    def drawings(self) -> Iterator["Drawing"]:
        """The figures, not yet drawn."""
        for standing in self._standings:
            if standing.scores:
                stem = self._store.scenario_folder(standing.board.scenario) / scenario_page.figure_stem(standing)
                shown = [(s.series.entry, s.series.xs, s.series.rates) for s in standing.scores]
                yield Drawing(self._store, stem, "figures:curves_figure", standing, (standing.board, shown))
            if standing.scores and standing.board.drift:
                lines = timelines(standing, x := shown_point(standing)).items()
                over_time = (
                    standing.board,
                    x,
                    [(series.entry, [*timeline.windows().values()]) for series, timeline in lines],
                )
                stem = stem.with_name(drift.figure_stem(stem.name))
                yield Drawing(self._store, stem, "timeline_figure:timeline_figure", standing, over_time)
        for _, own in itertools.groupby(self._standings, lambda each: (each.board.scenario, each.board.profile)):
            yield from self._board_drawings(list(own))
        for section in self._sections:
            content = [
                (
                    group.title,
                    result.series.entry,
                    result.seconds_per_frame,
                    name,
                    gap and (gap.db.value, gap.shortfalls),
                )
                for group in section.groups
                for result in group.overall
                for name, gap in result.gaps.items()
            ]
            for name in section.figures:
                yield Drawing(
                    self._store, self._store.root / section.stem(name), f"figures:{name}_figure", section, content
                )

    def _board_drawings(self, curves: list[Standing]) -> Iterator["Drawing"]:
        """Those that all the curves of a board share."""
        board = curves[0].board
        folder = self._store.scenario_folder(board.scenario)
        for site_map in board.maps.values():
            stem = folder / scenario_page.map_stem(site_map)
            yield Drawing(self._store, stem, "map_figure:map_figure", site_map, site_map)
        if sweep := budget_sweep(curves):
            shown = board, sweep.bound, [(row.series.entry, repr(row.db)) for row in sweep.rows]
            stem = folder / scenario_page.budget_stem(board)
            yield Drawing(self._store, stem, "budget_figure:budget_figure", sweep, shown)
        if crossed := matrix.matrix_of(curves):
            stem = folder / matrix.figure_stem(board)
            yield Drawing(self._store, stem, "matrix_figure:matrix_figure", crossed, repr(crossed))

    @cached_property
    def figure_makers(self) -> dict[Path, Callable[[], bytes]]:
        """The figures, each with the function that gives its content."""
        kinds = [kind for kind in ("png", "pdf") if f".{kind}" not in self._absent]
        kept = set(self._published_stems())
        drawings = [each for each in self.drawings() if self._has_site or each.stem in kept]
        return {Path(f"{each.stem}.{kind}"): partial(each.content, kind) for each in drawings for kind in kinds}

    def _published_stems(self) -> Iterator[Path]:
        """The few figures of the published folder: one for each table, and the overall ones. None is of `quick`."""
        for standing in (each for each in self._standings if each.board.profile != "quick"):
            folder, stem = self._store.scenario_folder(standing.board.scenario), scenario_page.figure_stem(standing)
            yield folder / (drift.figure_stem(stem) if standing.board.drift else stem)
            yield folder / scenario_page.budget_stem(standing.board)
        for section in (each for each in self._sections if each.profile != "quick"):
            yield from (self._store.root / section.stem(name) for name in section.figures)


def _lacking_figures(
    blocks: Iterable[Block], page: Path, present: Container[Path], stand_in: Callable[[Picture], Block]
) -> list[Block]:
    """The blocks, with a stand-in for each picture whose file is not `present` beside the page."""
    return [
        stand_in(block)
        if isinstance(block, Picture) and block.stem and page.with_name(f"{block.stem}.png") not in present
        else block
        for block in blocks
    ]


def _in_words(picture: Picture) -> Block:
    if isinstance(picture.live, TextTable):
        return picture.live
    return Paragraph(f'{picture.description}: this figure is on the site, which "make site" builds.')


class Drawing:
    """A figure that is drawn again only when what it shows has changed, since each takes a second.

    `function` is `module:function` within this package, and draws the `subject`.
    """

    def __init__(self, store: Store, stem: Path, function: str, subject: object, shown: object) -> None:
        self.stem = stem
        self._function, self._subject, self._shown = function, subject, shown
        self._kept = store.root / DRAWINGS / digest(str(stem.relative_to(store.root)))

    def content(self, kind: str) -> bytes:
        """The figure as a file of that kind."""
        path = self._kept / f"{self._version}.{kind}"
        if not path.exists():
            from .figures import to_bytes, with_palette

            for old in self._kept.glob(f"*.{kind}"):
                old.unlink()
            content = to_bytes(self._figure, kind)
            write_atomically(path, with_palette(content) if kind == "png" else content)
            self._figure.set_layout_engine("none")  # the next format keeps this layout
        return path.read_bytes()

    @cached_property
    def _version(self) -> str:
        modules = "figures", "styles", self._function.partition(":")[0]
        return digest(self._shown, [file_digest(Path(__file__).with_name(f"{name}.py")) for name in modules])

    @cached_property
    def _figure(self) -> "Figure":
        draw: Callable[[object], Figure] = pkgutil.resolve_name(f"{__package__}.{self._function}")
        return draw(self._subject)
