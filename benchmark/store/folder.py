"""A results folder. In DIR/<scenario>/records/ it holds:

<profile>.json                   the Board that the pages show for that profile
<profile>-<table>/<entry>.json   its Records; those of earlier tables stay beside them
<profile>-<table>/<entry>.next   an unfinished or failed Record, which may not take a finished one's place
<profile>-<table>/earlier/       finished Records of other code, which come back with that code

DIR/_suites/<task>-<profile>.json holds the SuiteLists.
"""

import contextlib
import glob
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from ..core.errors import BadInput
from ..core.files import folder_name, safe_name, write_atomically
from ..core.hashing import digest
from ..core.task import PROFILES
from .records import Board, Damaged, Record, SuiteLists

# The paths behind records' `inputs`. They stand apart, so that a record can be shared without them.
INPUT_PATHS = ".inputs"
SUITES_FOLDER = "_suites"


def most_thorough_first(boards: list[Board]) -> list[Board]:
    """By scenario, and within one from the `paper` profile down to `quick`."""
    return sorted(boards, key=lambda board: (board.scenario, -PROFILES.index(board.profile)))


class Store:
    """Several runs may use one folder at the same time."""

    def __init__(
        self, root: Path, warn: Callable[[str], None] = lambda message: print(message, file=sys.stderr)
    ) -> None:
        self.root, self.warn = root, warn
        self._lock = filelock.FileLock(root / ".lock")
        self.damaged: dict[Path, str] = {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs that share the folder from writing."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise BadInput(f"--out: cannot make the folder {self.root}: {error.strerror}. Choose another.") from None
        with self._lock:
            yield

    def scenario_folder(self, scenario: str) -> Path:
        return self.root / folder_name(scenario)

    def boards(self) -> list[Board]:
        paths = [path for profile in PROFILES for path in self.root.glob(f"*/records/{profile}.json")]
        boards = [board for path in paths if (board := self.read(Board, path))]
        return sorted(boards, key=lambda board: (board.scenario, PROFILES.index(board.profile)))

    def existing_boards(self) -> list[Board]:
        """All boards, for a command that has nothing to do without any."""
        boards = self.boards()
        if not boards and not self.damaged:
            raise BadInput(f"{self.root}: it holds no results. Name the folder that `benchmark run` wrote to.")
        return boards

    def save_board(self, board: Board) -> None:
        """Make it the one that pages show. It takes over the records that format 1 kept for the same settings."""
        table = self._table_folder(board)
        former = table.with_name(f"{board.profile}-{digest(board.settings)[:10]}")
        with self.locked():
            for path in sorted(former.glob("*.json")) if former != table else ():
                if not (table / path.name).exists() and (record := self.read(Record, path)):
                    record.model_copy(update={"table": board.table}).write(table / path.name)
                    path.unlink()
            board.write(table.with_name(f"{board.profile}.json"))

    def suite_lists(self) -> list[SuiteLists]:
        """A folder of an earlier version has none until its next run."""
        paths = sorted((self.root / SUITES_FOLDER).glob("*.json"))
        return [lists for path in paths if (lists := self.read(SuiteLists, path))]

    def save_suite_lists(self, lists: SuiteLists) -> None:
        path = self.root / SUITES_FOLDER / f"{safe_name(lists.task)}-{lists.profile}.json"
        with self.locked():
            if self.read(SuiteLists, path) != lists:
                lists.write(path)
                self.damaged.pop(path, None)

    def records(self, board: Board) -> list[Record]:
        """As pages show them: on the board's curves, and with those of its points that they have finished."""
        found = ((path, self.read(Record, path)) for path in sorted(self._table_folder(board).glob("*.json")))
        return [
            self._as_shown(board, record, path)
            for path, record in found
            if record and record.table == board.table and (board.curves is None or record.curve in board.curves)
        ]

    def versions(self, path: Path, source_hash: str) -> list[Record]:
        """What the folder holds in one record's place: the shown one first, and earlier ones of this code last."""
        earlier = (path.parent / "earlier").glob(f"{glob.escape(path.stem)}.{source_hash}.*.json")
        paths = (path, path.with_suffix(".next"), *sorted(earlier))
        return [record for each in paths if (record := self.read(Record, each))]

    def save(self, board: Board, record: Record) -> None:
        self.save_at(self.path(board, record), record)

    def save_at(self, path: Path, record: Record) -> None:
        """Counts of the same code never shrink, and a finished record gives way only to a finished one."""
        waiting = path.with_suffix(".next")
        with self.locked():
            shown = self.read(Record, path)
            for stored in (shown, self.read(Record, waiting)):
                if stored and record.continues(stored):
                    record = record.with_counts_of(stored)
            if shown and shown.is_finished and not record.is_finished:
                record.write(waiting)
                return
            if self.damaged.pop(path, None):
                path.replace(path.with_suffix(".damaged"))
            if shown and shown.status == "complete" and shown.origin != "published" and not record.continues(shown):
                self.set_aside(path, shown)
            if shown is None or shown.model_dump() != record.model_dump():
                record.write(path)
            waiting.unlink(missing_ok=True)

    def set_aside(self, path: Path, record: Record) -> None:
        """Keep a record that does not take the place `path`."""
        record.write(path.parent / "earlier" / f"{path.stem}.{record.entry.source_hash}.{digest(record.points)}.json")

    def path(self, board: Board, record: Record) -> Path:
        value = safe_name(record.curve) if isinstance(record.curve, str) else repr(record.curve)
        curve = "" if record.curve is None else f"@{value}"
        repeat = f"+{record.training_seed}" if record.training_seed else ""
        return self._table_folder(board) / f"{safe_name(record.entry.label)}{curve}{repeat}.json"

    def input_paths(self) -> dict[str, str]:
        """The paths that records' `inputs` stand for, by digest."""
        try:
            return json.loads((self.root / INPUT_PATHS).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def save_input_paths(self, paths: Iterable[str]) -> None:
        with self.locked():
            known = self.input_paths()
            if new := {digest(path): path for path in paths if digest(path) not in known}:
                write_atomically(self.root / INPUT_PATHS, json.dumps(known | new))

    def read[Kind: (Board, Record, SuiteLists)](self, kind: type[Kind], path: Path) -> Kind | None:
        """None for a file that is missing, or is damaged and has been warned of."""
        try:
            return kind.read(path)
        except FileNotFoundError:
            return None
        except Damaged as error:
            if path not in self.damaged:
                self.warn(f"{error}. It is not used; a run that includes it computes it again.")
            self.damaged[path] = str(error)
            return None

    def _table_folder(self, board: Board) -> Path:
        return self.scenario_folder(board.scenario) / "records" / f"{board.profile}-{board.table}"

    def _as_shown(self, board: Board, record: Record, path: Path) -> Record:
        if record.status != "complete":
            return record
        finished = [point for point in record.points if point.finished]
        update: dict[str, Any] = {"points": [point for point in finished if board.xs is None or point.x in board.xs]}
        later = self.read(Record, path.with_suffix(".next"))
        if not update["points"]:
            update |= {"status": "other points", "message": ", ".join(f"{point.x:g}" for point in finished)}
        elif later and not (later.origin != record.origin and later.is_same_entry(record)):
            fate = "failed" if later.status == "failed" else "has not finished"
            update["message"] = f"from older code; the present code {fate}"
        return record.model_copy(update=update)
