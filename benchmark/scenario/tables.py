"""The tables of a scenario file that every task shares."""

from typing import Annotated, Any

from pydantic import Field

from ..tasks.task import SNR_LIMITS_DB, Table

MOST_POINTS = 64
MOST_CURVES = 16
BUDGET_KEYS = ("target_frames", "target_percent")

Rate = Annotated[float, Field(gt=0, lt=1)]
Snr = Annotated[float, Field(ge=SNR_LIMITS_DB[0], le=SNR_LIMITS_DB[1])]
SnrRange = Annotated[list[Snr], Field(min_length=2, max_length=2)]


class Header(Table):
    task: str
    """`backscatter` or `ofdm`."""
    title: Annotated[str, Field(max_length=500)] = ""
    """One line for the board."""
    paper: Annotated[str, Field(max_length=500)] = ""
    """The published figure that the scenario matches."""
    source: dict[str, Any] = Field(default_factory=dict)
    target: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Any] = Field(default_factory=dict)
    train: dict[str, Any] = Field(default_factory=dict)
    stop: dict[str, Any] = Field(default_factory=dict)
    goal: dict[str, Any] = Field(default_factory=dict)


class Stop(Table):
    block_errors: Annotated[int, Field(ge=1, le=10**6)] | None = None
    """A point ends at the first whole batch that brings this many failed blocks."""
    min_frames: Annotated[int, Field(ge=1, le=10**7)] | None = None
    """No point ends earlier."""
    max_frames: Annotated[int, Field(ge=1, le=10**8)] | None = None
    """No point runs longer."""


class Train(Table):
    source_frames: Annotated[int, Field(ge=1, le=10**8)] | None = None
    """The size of the source-domain training set."""
    target_frames: Annotated[int, Field(ge=1, le=10**8)] | None = None
    """OFDM: the budget of target-domain grids. It replaces `target_percent`."""
    target_percent: Annotated[float, Field(gt=0, le=100)] = 10.0
    """OFDM: the budget as a share of `source_frames`."""
    snr_db: SnrRange | None = None
    """Backscatter: the range of training SNRs. Left out, it is the `snr_db` that the domain states, or else 0 to 16."""
    ebno_db: SnrRange | None = None
    """OFDM: the range of training Eb/N0. Left out, it is the `ebno_db` that the domain states, or else -5 to 10."""


class Goal(Table):
    ber: Rate | None = None
    """The target BER. With neither rate given, the target is 1e-2: BER for backscatter and BLER for OFDM."""
    bler: Rate | None = None
    """The target BLER, in place of `ber`."""
    floor: Rate | None = None
    """Lower rates count as this one in the mean log rate. Left out, it is a tenth of the target."""


TABLES: dict[str, type[Table]] = {"train": Train, "stop": Stop, "goal": Goal}
