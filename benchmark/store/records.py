"""Stored files: a Board says what was asked, a Record what one entry made of it, and SuiteLists what is scored."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from ..core.declaration import Declaration, Part
from ..core.domain import Curve
from ..core.drift import Drift
from ..core.errors import BadInput
from ..core.files import write_atomically
from ..core.hashing import Role, Split, digest
from ..core.site_map import SiteMap
from ..core.task import Layout, Metric, Wording
from . import format_1
from .tally import Tally

FORMAT = 2
MacsKind = Literal["counted", "declared", "at least"]


class Damaged(Exception):
    """A stored file is not as it was written."""


class Stored(Part):
    """A JSON file that carries its format version and a checksum of its content."""

    def write(self, path: Path) -> None:
        content = self.model_dump(mode="json")
        stored = {"format": FORMAT, **content, "checksum": digest(content)}
        # A value to a line, for diffs; indentation would add 7% to the size.
        write_atomically(path, json.dumps(stored, indent=0, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        """A file of an earlier format is migrated as it is read, and left as it is."""
        try:
            content = json.loads(path.read_bytes())
            version, checksum = content.pop("format"), content.pop("checksum", None)
            is_newer = version > FORMAT
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Damaged(f"{path} is damaged: it is not a complete record") from None
        if is_newer:
            raise BadInput(f"{path}: it has format {version}, and this version reads {FORMAT}. Upgrade mismatch-bench.")
        if checksum != digest(content):
            raise Damaged(f"{path} is damaged: its content does not match its checksum")
        try:
            return cls.model_validate(format_1.migrate(content) if version == 1 else content)
        except ValidationError as error:
            raise Damaged(f"{path} is damaged: {error.errors()[0]['loc']} is not valid") from None


class Board(Stored):
    """A table, as it was last asked for. Fields without a docstring are the Scenario's of the same name."""

    scenario: str
    """The scenario's name."""
    title: str
    paper: str
    suite: str = ""
    citation: str = ""
    task: str
    """The task's name."""
    wording: Wording
    profile: str
    seed: int
    split: Split
    identity: dict[str, Any]
    """All that records must agree on to share a table. The sweep's points are no part of it."""
    settings: dict[str, Any] = {}
    """The same with the sweep's points, by which format 1 named a table."""
    document: dict[str, Any]
    differences: list[tuple[str, Any, Any]]
    drift: Drift | None = None
    axis: str
    axis_is_snr: bool
    xs: list[float] | None = None
    """The points that pages show. None stands for all that the records have."""
    curve_key: str | None
    curves: list[Curve] | None = None
    """The curves that pages show. None stands for all."""
    pairs: dict[str, tuple[str, str]] = {}
    """In a train-by-test matrix, the source's and the target's value of each curve."""
    metric: Metric
    goal: float
    floor: float
    notes: list[str]
    """Sentences for the page, such as those on data files."""
    maps: dict[Role, SiteMap] = {}
    """Of the domains that are ray-traced sites."""

    @cached_property
    def table(self) -> str:
        return digest(self.identity)[:10]

    @property
    def sample(self) -> str:
        """What the table's samples are called."""
        return "episode" if self.drift else self.wording.sample

    @property
    def definition(self) -> str:
        """A digest of all that decides which gaps it measures. Seed, split and [stop] only decide on which frames."""
        conditions = {key: value for key, value in self.identity.items() if key not in ("seed", "split")}
        return digest(conditions, self.xs, self.curves, self.metric, self.goal)[:10]


class SuiteLists(Stored):
    """The scenarios that each suite's score is over, as they were installed at the folder's latest run."""

    task: str
    profile: str
    suites: dict[str, dict[str, str]]
    """For each suite, its built-in scenarios with an SNR axis: the `definition` of each one's Board, by name."""


class Environment(Part):
    """Where a record was computed."""

    hardware: str
    versions: dict[str, str]
    """Of this package and its numerical libraries."""
    harness_hash: str
    """Of the harness's and the task's numerical code, comments and local names aside."""

    def rounds_like(self, other: "Environment | None") -> bool:
        """Whether the same arithmetic gives the same digits in both."""
        if other is None or self.hardware != other.hardware:
            return False
        shared = self.versions.keys() & other.versions.keys() - {"mismatch-bench"}
        return all(self.versions[name] == other.versions[name] for name in shared)


class Cost(Part):
    """What an entry's training took and gave."""

    description: str = ""
    """What the entry's `describe` said."""
    parameters: int = 0
    trainable_parameters: int = 0
    source_frames: int = 0
    target_frames: int = 0
    pretrain_seconds: float | None = None
    """CPU time on the source domain."""
    adapt_seconds: float | None = None
    """CPU time on the target budget."""
    shipped_weights: list[str] = []
    """The digests of the published files that stood for trainings. Their times are those of the publisher's machine."""


class Updates(Part):
    """What an online entry spends on `update`, as a mean over the frames of one episode."""

    seconds: float
    macs: int
    macs_kind: MacsKind = "counted"
    """Both as in Macs."""


class Latency(Part):
    """An entry's time on test samples, without link and decoder."""

    hardware: str
    median_seconds: float
    """To decide one sample."""
    p95_seconds: float
    frames_per_second: float
    """In whole batches, with adaptation."""
    adapt_seconds: float | None
    """For one sample, where an entry adapts to each."""
    updates: Updates | None = None
    """Of an online entry in a scenario with a drift."""
    x: float | None = None
    """The point at which it and the record's cost were taken."""
    busy: bool = False
    """Whether other work on the machine slowed it."""

    @property
    def machine(self) -> str:
        """Only timings that agree in this may share a column."""
        return f"{self.hardware}, while busy" if self.busy else self.hardware


class Macs(Part):
    """The real multiply-accumulates that an entry spends on a test frame."""

    per_frame: int
    kind: MacsKind
    """`declared` if any part of them is, and `at least` if some work was neither counted nor declared."""
    x: float | None = None
    """The point at which they were taken."""


class Forgetting(Part):
    """An entry's errors on the same frames of its source domain, before and after it trained on the target budget."""

    x: float | None = None
    """The point of the sweep whose model was scored."""
    goal: float
    frame_limit: int
    """These two are those that were asked for."""
    snr_db: float
    """The lowest at which the unadapted entry met the goal on validation frames, within its range of training SNRs."""
    layout: Layout
    before: list[str]
    after: list[str] | None
    """Each holds the lines of a Tally. None if the adapted entry no longer supports the source domain."""
    message: str = ""
    """Why it does not."""


class Point(Part):
    """One entry's errors at one point of a sweep."""

    x: float
    layout: Layout
    errors: list[str]
    """The lines of a Tally."""
    finished: bool = True
    """Whether a stopping rule has ended it."""
    llr_digest: str = ""
    """Of the LLRs in the first batch, which is replayed before the counts are reused. Built-in entries have none."""

    @cached_property
    def tally(self) -> Tally:
        return Tally.from_lines(self.errors, self.layout.blocks)


class Record(Stored):
    """One entry on one curve of a table, with one training seed."""

    table: str
    seed: int
    training_seed: int = 0
    curve: Curve = None
    entry: Declaration
    status: Literal["complete", "unfinished", "unsupported", "failed", "other points"]
    """The last is given by the store, to a complete record that has none of a board's points."""
    message: str = ""
    """Why it has no score; or, given by the store to a complete one, what has become of the entry since."""
    origin: Literal["run", "published", "external"] = "run"
    environment: Environment | None = None
    inputs: dict[str, str] = {}
    """The digest of each further file that the entry read, under the digest of its path."""
    afresh: bool = False
    """Whether the entry learns, and was kept from the weights that come with the package."""
    frame_limit: int | None = None
    """Where the entry's `frame_share` ended its points early."""
    cost: Cost = Cost()
    latency: Latency | None = None
    macs: Macs | None = None
    forgetting: Forgetting | None = None
    points: list[Point] = []
    """In rising order."""

    @property
    def key(self) -> tuple[str, Curve, int]:
        return self.entry.label, self.curve, self.training_seed

    @property
    def is_finished(self) -> bool:
        return self.status in ("complete", "unsupported")

    def is_same_entry(self, other: "Record") -> bool:
        """Whether both are results of one entry. A published row is known by its version, and others by their code."""
        first, second = self.entry, other.entry
        if (first.label, first.version) != (second.label, second.version):
            return False
        if "published" in (self.origin, other.origin) and first.built_in and second.built_in:
            return True
        read_alike = all(other.inputs.get(name, content) == content for name, content in self.inputs.items())
        return (first.source_hash, first.parameters) == (second.source_hash, second.parameters) and read_alike

    def may_continue(self, stored: "Record") -> bool:
        """Whether nothing that is known before running the entry tells the two apart."""
        if self.origin != stored.origin or self.origin == "external" or not self.is_same_entry(stored):
            return False
        if self.afresh != stored.afresh:
            return False
        return self.origin == "published" or self.environment == stored.environment

    def continues(self, stored: "Record") -> bool:
        """Whether the counts of either may stand for the other's."""
        if not self.may_continue(stored) or (self.environment and not self.environment.rounds_like(stored.environment)):
            return False
        if self.entry.learns and self.environment != stored.environment:
            return False  # another release may start from other shipped weights
        digests = {point.x: point.llr_digest for point in stored.points}
        replays = [digests[point.x] == point.llr_digest for point in self.points if point.x in digests]
        return self.entry.built_in or (bool(replays) and all(replays) and stored.inputs.items() <= self.inputs.items())

    def with_counts_of(self, other: "Record") -> "Record":
        """This record, with the counts of `other` wherever they reach further. What was finished stays so."""
        points = {point.x: point for point in other.points}
        for point in self.points:
            pair = point, points.get(point.x, point)
            longer = max(pair, key=lambda each: each.tally.frames)
            points[point.x] = longer.model_copy(update={"finished": any(each.finished for each in pair)})
        update: dict[str, Any] = {"points": [points[x] for x in sorted(points)]}
        if other.status == "complete" and not self.is_finished:
            update |= {"status": "complete", "message": ""}
        if other.latency and not self.latency:
            update |= {"latency": other.latency, "cost": other.cost}
        update |= {"macs": self.macs or other.macs, "forgetting": self.forgetting or other.forgetting}
        return self.model_copy(update=update)
