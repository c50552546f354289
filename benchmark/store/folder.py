"""A results folder.

DIR/<scenario>/records/<profile>.json                  the Board that the pages show for that profile
DIR/<scenario>/records/<profile>-<table>/<entry>.json  its Records; those of earlier tables stay beside them
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import filelock

from ..errors import BadInput
from ..files import folder_name, safe_name
from ..tasks import PROFILES
from .records import Board, Damaged, Record

Kind = TypeVar("Kind", Board, Record)


class Store:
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
        boards = [board for path in paths if (board := self._read(Board, path))]
        return sorted(boards, key=lambda board: (board.scenario, PROFILES.index(board.profile)))

    def existing_boards(self) -> list[Board]:
        """All boards, for a command that has nothing to do without any."""
        boards = self.boards()
        if not boards and not self.damaged:
            raise BadInput(f"{self.root}: it holds no results. Name the folder that `benchmark run` wrote to.")
        return boards

    def save_board(self, board: Board) -> None:
        with self.locked():
            board.write(self.scenario_folder(board.scenario) / "records" / f"{board.profile}.json")

    def records(self, board: Board) -> list[Record]:
        records = [self._read(Record, path) for path in sorted(self._table_folder(board).glob("*.json"))]
        return [record for record in records if record and record.table == board.table]

    def stored(self, board: Board, record: Record) -> Record | None:
        """What the folder holds in the place of `record`."""
        return self._read(Record, self.path(board, record))

    def save(self, board: Board, record: Record) -> None:
        """Counts of the same code never shrink, so runs that share the folder cannot undo each other."""
        with self.locked():
            stored = self.stored(board, record)
            if stored and stored.continues(record):
                record = record.with_longer_points(stored)
                if (stored.status, record.status) == ("complete", "unfinished"):
                    record = record.model_copy(update={"status": "complete"})
            path = self.path(board, record)
            if self.damaged.pop(path, None):
                path.replace(path.with_suffix(".damaged"))
            if stored is None or stored.model_dump() != record.model_dump():
                record.write(path)

    def path(self, board: Board, record: Record) -> Path:
        curve = "" if record.curve is None else f"@{record.curve!r}"
        repeat = f"+{record.training_seed}" if record.training_seed else ""
        return self._table_folder(board) / f"{safe_name(record.entry.label)}{curve}{repeat}.json"

    def _table_folder(self, board: Board) -> Path:
        return self.scenario_folder(board.scenario) / "records" / f"{board.profile}-{board.table}"

    def _read(self, kind: type[Kind], path: Path) -> Kind | None:
        try:
            return kind.read(path)
        except FileNotFoundError:
            return None
        except Damaged as error:
            if path not in self.damaged:
                self.warn(f"{error}. It is not used; a run that includes it computes it again.")
            self.damaged[path] = str(error)
            return None
