"""The options of a run."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..core.errors import BadInput, suggest
from ..core.values import explain


class Options(BaseModel):
    """`benchmark run --help` explains each."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    seed: Annotated[int, Field(ge=0, le=2**63)] = 0
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    out: Path = Path("results")
    split: Literal["test", "validation"] = "test"
    training_seeds: Annotated[int, Field(ge=1, le=100)] = 1
    afresh: bool = False
    debug: bool = False
    scheduler: str | None = None
    timeout: Annotated[float, Field(ge=1, le=10**7)] = 900.0
    memory_gb: Annotated[float, Field(ge=0.1, le=10**5)] | None = None
    published: bool = True
    latency: bool = True
    macs: bool | None = None
    forgetting: bool | None = None
    only_stored: bool = False
    quiet: bool = False

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        """Refuses a value under the name of the command's option."""
        try:
            options = cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            problem = (
                explain(first) if name in cls.model_fields else f"unknown option. {suggest(name, cls.model_fields)}"
            )
            raise BadInput(f"--{name.replace('_', '-')}: {problem}") from None
        if options.debug and options.scheduler:
            raise BadInput("--debug: it runs in this process. Leave out --scheduler.")
        if options.debug and options.only_stored:
            raise BadInput("--debug: it reads no stored rows. Leave out --only-stored.")
        return options
