"""What an entry may see of the target domain."""

from enum import StrEnum


class Access(StrEnum):
    """Each level includes those before it."""

    NONE = "none"
    UNLABELLED = "unlabelled"
    LABELLED = "labelled"
    UNLIMITED = "unlimited"
    CHANNEL = "channel"

    def includes(self, other: "Access") -> bool:
        levels = list(Access)
        return levels.index(self) >= levels.index(other)

    @property
    def is_genie(self) -> bool:
        return self.includes(Access.UNLIMITED)
