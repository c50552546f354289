"""Merging results folders. A record holds a run of frames from the first, so of two the longer contains the shorter."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import BadInput
from .folder import Store
from .records import Board, Record


def merge(sources: Iterable[Store], target: Store) -> None:
    """Nothing is written unless all of it can be merged."""
    boards: dict[tuple[str, str], tuple[Board, Path]] = {}
    records: dict[tuple[Any, ...], tuple[Record, Path]] = {}
    for store in (target, *sources):
        for board in store.boards() if store is target else store.existing_boards():
            table = board.scenario, board.profile
            first, where = boards.setdefault(table, (board, store.root))
            _refuse_differences(
                f"{board.scenario} ({board.profile})", first.identity, where, board.identity, store.root
            )
            for record in store.records(board):
                other, where = records.setdefault((*table, record.key), (record, store.root))
                if other is not record:
                    records[*table, record.key] = _merged(board, other, where, record, store.root), where
    with target.locked():
        for board, _ in boards.values():
            target.save_board(board)
        for (scenario, profile, _), (record, _) in records.items():
            target.save(boards[scenario, profile][0], record)


def _merged(board: Board, first: Record, first_folder: Path, second: Record, second_folder: Path) -> Record:
    def strength(record: Record) -> tuple[bool, bool, int]:
        return record.origin != "published", record.status == "complete", sum(p.tally.frames for p in record.points)

    best, other = sorted([first, second], key=strength, reverse=True)
    if other.origin == "published" or not other.points:
        return best
    code = [{"source_hash": r.entry.source_hash, "parameters": r.entry.parameters} for r in (first, second)]
    _refuse_differences(f"{best.entry.label} on {board.scenario}", code[0], first_folder, code[1], second_folder)
    return best.with_longer_points(other) if best.continues(other) else best


def _refuse_differences(what: str, first: dict[str, Any], here: Path, second: dict[str, Any], there: Path) -> None:
    for key in first | second:
        if first.get(key) != second.get(key):
            values = [each.get(key, "its default") for each in (first, second)]
            raise BadInput(
                f"{what}: {key} is {values[0]} in {here}, and {values[1]} in {there}, so they cannot share a table. "
                "Run one again with the other's, or keep the folders apart."
            )
