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
        """Whether this level shows all that `other` does."""
        levels = list(Access)
        return levels.index(self) >= levels.index(other)

    @property
    def is_genie(self) -> bool:
        """Whether it is more than a deployed entry could have. Such entries are references, and are not ranked."""
        return self.includes(Access.UNLIMITED)
