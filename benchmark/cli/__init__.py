"""The `benchmark` command: one module for each of its commands, on top of the API."""

import atexit
import gc
import io
import signal
import sys

import typer

from ..core.errors import BadInput, EntryError
from ..core.garbage import collect_rarely
from . import (
    adapt,
    cache,
    check,
    compare,
    detect,
    export,
    leaderboard,
    listing,
    new,
    plot,
    run,
    score,
    show,
    table,
    trace,
    verify,
)
from .common import BAD_INPUT, ENTRY_FAILED, INTERRUPTED, SYSTEM_FAULT, stop

app = typer.Typer(
    help="Benchmark wireless detectors and receivers in conditions they were not trained for.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = (
    run.run,
    listing.list_all,
    show.show,
    new.new,
    check.check,
    compare.compare,
    leaderboard.leaderboard,
    verify.verify,
    plot.plot,
    table.table,
    detect.detect,
    trace.trace,
    adapt.adapt,
    export.export,
    score.score,
    cache.cache,
)
for command in COMMANDS:
    app.command(command.__name__.removesuffix("_all"))(command)


def _skip_last_collections() -> None:
    """Not with Triton or Dr.Jit, which would then print their objects as leaks."""
    if sys.modules.keys().isdisjoint({"triton", "drjit"}):
        gc.freeze()


def main() -> None:
    """Run the command line, and turn what goes wrong into one message and an exit status."""
    collect_rarely()
    atexit.register(_skip_last_collections)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal or a log may lack the characters of a name
    try:
        app()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            stop("Interrupted. What was finished is kept, and the same command goes on from there.", INTERRUPTED)
        raise
    except EntryError as error:
        stop(str(error), ENTRY_FAILED)
    except BadInput as error:
        stop(f"Error: {error}", BAD_INPUT)
    except OSError as error:
        stop(f"Error: {error}. What was finished is kept; once this is mended, the same command goes on.", SYSTEM_FAULT)
