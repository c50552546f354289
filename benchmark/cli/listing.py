"""`benchmark list`."""


def list_all() -> None:
    """List the suites, the scenarios and the entries."""
    from ..execution.launching import start_early

    start_early()

    from ..api.listing import listing
    from ..report.terminal import show

    show(listing())
