"""The errors that users and entries meet."""

import difflib
from collections.abc import Iterable


class BadInput(ValueError):
    """The request cannot be carried out. The message names the file, the field and the remedy."""


class NotSupported(Exception):
    """Raised by an entry that cannot run a scenario. The board shows the message as the reason."""


class EntryError(Exception):
    """An entry breaks its contract. The message says how, and no traceback would add to it."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the closest known one, or all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."
