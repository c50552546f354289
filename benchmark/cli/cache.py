"""`benchmark cache`."""

from typing import Annotated

from .common import option


def cache(clear: Annotated[bool, option("Remove them.", None, "--clear")] = False) -> None:
    """Show the cached weights, or clear them."""
    from ..api import cache
    from ..report.terminal import show

    print(cache.clear()) if clear else show(cache.contents())
