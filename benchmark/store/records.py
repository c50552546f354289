"""The two kinds of stored file: a Board says what was asked, and a Record what one entry made of it."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..access import Access
from ..errors import BadInput
from ..files import write_atomically
from ..hashing import Split, digest
from ..tasks.task import Layout, Metric
from .tally import Tally

FORMAT = 1


class Damaged(Exception):
    pass


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Stored(Part):
    """A JSON file that carries its format version and a checksum of its content."""

    def write(self, path: Path) -> None:
        content = self.model_dump(mode="json")
        stored = {"format": FORMAT, **content, "checksum": digest(content)}
        # A value to a line, for diffs; indentation would add 7% to the size.
        write_atomically(path, json.dumps(stored, indent=0, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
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
            return cls.model_validate(content)
        except ValidationError as error:
            raise Damaged(f"{path} is damaged: {error.errors()[0]['loc']} is not valid") from None


class Board(Stored):
    scenario: str
    title: str
    paper: str
    task: str
    profile: str
    seed: int
    split: Split
    identity: dict[str, Any]
    """All that records must agree on to share a table."""
    document: dict[str, Any]
    differences: list[tuple[str, Any, Any]]
    axis: str
    axis_is_snr: bool
    curve_key: str | None
    metric: Metric
    goal: float
    floor: float
    notes: list[str]

    @cached_property
    def table(self) -> str:
        return digest(self.identity)[:10]


class Declaration(Part):
    """What an entry says of itself."""

    label: str
    name: str
    task: str = ""
    summary: str = ""
    parameters: dict[str, Any] = {}
    access: Access = Access.NONE
    bound: bool = False
    whole_frame: bool | None = None
    frame_share: float = 1.0
    uses_source: bool = False
    uses_budget: bool = False
    author: str = ""
    paper: str = ""
    outside_data: str = ""
    source_hash: str = ""


class Environment(Part):
    hardware: str
    versions: dict[str, str]
    harness_hash: str


class Cost(Part):
    description: str = ""
    parameters: int = 0
    trainable_parameters: int = 0
    source_frames: int = 0
    target_frames: int = 0
    pretrain_seconds: float | None = None
    adapt_seconds: float | None = None


class Latency(Part):
    hardware: str
    median_seconds: float
    p95_seconds: float
    frames_per_second: float
    adapt_seconds: float | None
    """For one frame, where an entry adapts to each."""


class Point(Part):
    x: float
    layout: Layout
    errors: list[str]

    @cached_property
    def tally(self) -> Tally:
        return Tally.from_lines(self.errors)


class Record(Stored):
    """One entry on one curve of a table, with one training seed."""

    table: str
    seed: int
    training_seed: int = 0
    curve: float | None = None
    entry: Declaration
    status: Literal["complete", "unfinished", "unsupported", "failed"]
    message: str = ""
    origin: Literal["run", "published", "external"] = "run"
    environment: Environment | None = None
    frame_limit: int | None = None
    cost: Cost = Cost()
    latency: Latency | None = None
    points: list[Point] = []

    @property
    def key(self) -> tuple[str, float | None, int]:
        return self.entry.label, self.curve, self.training_seed

    def continues(self, other: "Record") -> bool:
        """Whether both come from the same code, so that the counts of either may stand for the other's."""
        return self.origin == "run" and (self.key, self.recipe) == (other.key, other.recipe)

    @property
    def recipe(self) -> tuple[Any, ...]:
        """Other hardware rounds differently, and so trains other weights."""
        return self.table, self.origin, self.entry.source_hash, self.entry.parameters, self.environment

    def with_longer_points(self, other: "Record") -> "Record":
        """This record, with the counts of `other` wherever they reach further."""
        if not (self.points and other.points):
            return self.model_copy(update={"points": self.points or other.points})
        pairs = zip(self.points, other.points, strict=True)
        return self.model_copy(update={"points": [max(pair, key=lambda point: point.tally.frames) for pair in pairs]})
