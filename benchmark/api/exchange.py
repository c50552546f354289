"""`benchmark export` and `benchmark score`: the round trip for entries that are not written in Python."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.io
from torch import Tensor

from ..core.access import Access
from ..core.batch import Batch
from ..core.declaration import Declaration
from ..core.domain import TrainingSet
from ..core.errors import BadInput, suggest
from ..core.files import refuse_existing, writing_atomically
from ..core.hashing import Stream, digest, file_digest
from ..core.link import Link
from ..evaluation.boards import board_of, suite_lists_of
from ..plugins.registry import known_entries
from ..report.document import Block
from ..report.ownership import refuse_foreign
from ..report.scenario_page import summary
from ..report.site import Site, files_to_write
from ..scenario.resolving import resolve
from ..scenario.scenario import Scenario
from ..store.folder import Store
from ..store.published import add_published
from ..store.records import Board, Cost, Damaged, Record, Stored
from .llr_files import count_llr_files, llr_file

MANIFEST = "export.json"
LARGEST_FILE = 2**31 - 2**20  # that of a MATLAB variable before v7.3
EXPORTED_ACCESS = (Access.NONE, Access.UNLABELLED, Access.LABELLED)


class Manifest(Stored):
    """What an export holds, so that its frames can be drawn again."""

    board: Board
    folder: str
    """Where the scenario's relative paths start."""
    frames: int
    access: Access
    source_frames: int
    target_frames: int


def export(
    scenario: Scenario,
    frames: int,
    train_frames: int | None,
    access: str,
    kind: str,
    seed: int,
    out: Path,
    say: Callable[[str], None],
) -> None:
    """Write the test frames of each point to `out`, with the training data that `access` allows."""
    for option, value, choices in (("--access", access, EXPORTED_ACCESS), ("--format", kind, ("mat", "npz"))):
        if value not in choices:
            raise BadInput(f"{option}: unknown value '{value}'. {suggest(value, choices)}")
    if frames < 1 or (train_frames or 0) < 0:
        raise BadInput("--frames: use 1 or more, and for --train-frames 0 or more.")
    if scenario.conditions[0].target.domain.is_recorded:
        raise BadInput(f"--scenario {scenario.name}: its target is a recording, which your program can read as it is.")
    if scenario.drift:
        raise BadInput(
            f"--scenario {scenario.name}: a file would show an episode's later frames, so a scenario with a [drift] "
            "cannot be exported. Call your program from a Python entry."
        )
    files = dict(_files(scenario, frames, train_frames, Access(access), seed))
    sizes = {name: file.size() for name, file in files.items()}
    say(f"{len(files)} files, {sum(sizes.values()) / 1e6:,.1f} MB in all.")
    for name, size in sizes.items():
        if size > LARGEST_FILE:
            option = "--frames" if name.startswith("test") else "--train-frames"
            raise BadInput(f"{name}.{kind}: {size / 1e9:.1f} GB is over the limit of 2 GiB for a file. Lower {option}.")
    for name in (MANIFEST, *(f"{name}.{kind}" for name in files)):
        refuse_existing(out / name)
    if earlier := sorted(out.glob("llr_[0-9]*")):
        raise BadInput(f"{earlier[0]}: it holds the LLRs of an earlier export. Remove them, or choose another --out.")
    for name, file in files.items():
        with writing_atomically(out / f"{name}.{kind}") as opened:
            if kind == "mat":
                scipy.io.savemat(opened, file.arrays("F"), oned_as="column")
            else:
                np.savez(opened, **file.arrays("C"))
    used = {
        role: max((f.frames for name, f in files.items() if name.startswith(role)), default=0)
        for role in ("source", "target")
    }
    layouts = {domain: scenario.task.link(domain).layout() for domain in scenario.target_domains()}
    Manifest(
        board=board_of(scenario, seed, "test", layouts),
        folder=str(scenario.folder.resolve()),
        frames=frames,
        access=Access(access),
        source_frames=used["source"],
        target_frames=used["target"],
    ).write(out / MANIFEST)
    say(
        f"Wrote them to {out}. For each test_NN.{kind}, save its LLRs as the array llr in llr_NN.{kind}; "
        f"then: benchmark score {out} --name NAME"
    )


class _File:
    """Some frames of one stream, as far as an access shows them."""

    def __init__(self, link: Link, content: TrainingSet, stream: Stream, access: Access, **extras: Any) -> None:
        self._link, self._content, self._stream, self._access, self._extras = link, content, stream, access, extras
        self.frames = content.frames

    def _batch(self, index: int) -> Batch:
        batch = self._link.sample(self._stream, index, self._content.snr_db)
        return batch.visible(self._access, testing=self._stream.split == "test")

    def size(self) -> int:
        return self._batch(0).nbytes * self.frames // self._link.batch_size

    def arrays(self, order: Literal["C", "F"]) -> dict[str, Any]:
        """Filled batch by batch, since changing the order in memory of a whole file's array is slow."""
        arrays: dict[str, Any] = {}
        for index, start in enumerate(range(0, self.frames, self._link.batch_size)):
            batch = self._batch(index)[: self.frames - start]
            for name, value in vars(batch).items():
                if isinstance(value, int | float):
                    arrays[name] = float(value)
                elif isinstance(value, Tensor) and name in batch.shared:
                    arrays[name] = value.numpy()
                elif isinstance(value, Tensor):
                    if name not in arrays:
                        arrays[name] = np.empty((self.frames, *value.shape[1:]), value.numpy().dtype, order)
                    arrays[name][start : start + len(batch)] = value.numpy()
        return arrays | self._extras


def _files(
    scenario: Scenario, frames: int, train_frames: int | None, access: Access, seed: int
) -> Iterator[tuple[str, _File]]:
    task, names = scenario.task, dict[str, str]()
    for number, condition in enumerate(scenario.conditions, 1):
        extras: dict[str, Any] = {scenario.axis: condition.x}
        if scenario.curve_key:
            # `channel` names an array already, and `source.channel` is no name in MATLAB.
            is_plain = isinstance(condition.curve, float) and scenario.curve_key.isidentifier()
            extras[scenario.curve_key if is_plain else "curve"] = condition.curve
        roles = [("source", condition.source, Access.CHANNEL)]
        if condition.target.frames and access != Access.NONE:
            roles.append(("target", condition.target, access))
        for role, content, seen in roles if train_frames != 0 else ():
            key = digest(role, content.identity())
            if key not in names:
                names[key] = f"{role}_{sum(name.startswith(role) for name in names.values()) + 1:02}"
                content = replace(content, frames=min(content.frames, train_frames or content.frames))
                yield names[key], _File(task.link(content.domain), content, Stream(seed, role, "train"), seen)  # type: ignore[arg-type]
            extras[f"{role}_file"] = names[key]
        domain = condition.target.domain
        test = TrainingSet(domain, frames, (domain.snr, domain.snr))
        yield f"test_{number:02}", _File(task.link(domain), test, Stream(seed, "target", "test"), access, **extras)


def score(folder: Path, name: str) -> tuple[Board, list[Record]]:
    """The table of the export in `folder`, and a record for each curve of the LLR files there."""
    if not name.strip() or name in {spec.name for spec in known_entries()}:
        raise BadInput(f"--name: '{name}' is empty or taken; see `benchmark list`. Choose another.")
    try:
        manifest = Manifest.read(folder / MANIFEST)
    except (FileNotFoundError, NotADirectoryError, Damaged):
        raise BadInput(
            f"{folder / MANIFEST}: it is missing or damaged. Give a folder that `benchmark export` wrote."
        ) from None
    board = manifest.board
    scenario = resolve(board.scenario, board.document, board.profile, str(folder / MANIFEST), Path(manifest.folder))
    board = board_of(scenario, board.seed, "test", None).model_copy(
        update={key: getattr(board, key) for key in ("notes", "title", "paper", "citation")}
    )
    if board.settings != manifest.board.settings:
        raise BadInput(f"{folder / MANIFEST}: the link or its data files have changed since. Export again.")
    files = [llr_file(folder, number) for number in range(1, len(scenario.conditions) + 1)]
    points = count_llr_files(scenario, files, board.seed, manifest.frames)
    entry = Declaration(
        label=name,
        name=name,
        task=board.task,
        summary="LLRs made outside the benchmark.",
        access=manifest.access,
        source_hash=digest(list(map(file_digest, files))),
    )
    cost = Cost(source_frames=manifest.source_frames, target_frames=manifest.target_frames)
    blank = Record(table=board.table, seed=board.seed, entry=entry, status="complete", origin="external", cost=cost)
    pairs = list(zip(scenario.conditions, points, strict=True))
    return board, [
        blank.model_copy(
            update={"curve": curve, "points": [point for condition, point in pairs if condition.curve == curve]}
        )
        for curve in scenario.curves
    ]


def publish(board: Board, records: list[Record], out: Path) -> Iterator[Block]:
    """Store what `score` gave under `out`, write the pages, and return the summary."""
    store = Store(out)
    refuse_foreign(files_to_write(store, board, [record.curve for record in records]))
    for record in records:
        if (stored := store.read(Record, store.path(board, record))) and stored.origin == "run":
            raise BadInput(f"--name: {out} has a Python entry called '{record.entry.label}'. Choose another name.")
    store.save_suite_lists(suite_lists_of(board.task, board.profile))
    store.save_board(board)
    for record in records:
        store.save(board, record)
    add_published(store, board)
    site = Site(store)
    site.write()
    return summary(site.standings_of(board), site.standings)
