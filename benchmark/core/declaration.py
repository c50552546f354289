"""What an entry says of itself, as it is stored with its results."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from .access import Access


class Part(BaseModel):
    """A part of a stored file."""

    model_config = ConfigDict(frozen=True)


class Declaration(Part):
    """Fields without a docstring are the Entry's attributes of the same name."""

    label: str
    """The row's name: `name`, with the parameters that were typed."""
    name: str
    task: str = ""
    version: str = "1"
    built_in: bool = False
    """Whether it ships with its task and is given no file of the user's, so that `version` vouches for it."""
    summary: str = ""
    """The first paragraph of its docstring."""
    parameters: dict[str, Any] = {}
    """All of them, with their defaults."""
    access: Access = Access.NONE
    bound: bool = False
    frame_share: float = 1.0
    uses_source: bool = False
    """Whether it trains on the source domain."""
    uses_budget: bool = False
    """Whether it trains on the target budget."""
    online: bool = False
    """Whether it has `update`."""
    uses_gpu: bool = False
    fixed_cost: bool = False
    columns: dict[str, str] = {}
    """What `board_columns` gave."""
    author: str = ""
    paper: str = ""
    outside_data: str = ""
    source_hash: str = ""
    """Of its code and helpers as they were imported, comments aside, and of the files that those name."""

    @property
    def learns(self) -> bool:
        """Whether it trains before it is scored."""
        return self.uses_source or self.uses_budget
