"""Progress and warnings, on standard error."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from ..evaluation.cells import Cell, Model

LOG_SECONDS, REFRESH_SECONDS = 30.0, 0.2


def _display(wanted: bool) -> Progress:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    live = wanted and (console.is_terminal or console.is_jupyter)
    return Progress(*columns, console=console, transient=True, disable=not live)


@contextlib.contextmanager
def training_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """For training in this process. The bar appears with the first step, if there is one."""
    display = _display(True)
    bar = display.add_task(description)

    def advance(step: int, steps: int) -> None:
        display.start()
        display.update(bar, completed=step, total=steps)

    try:
        yield advance
    finally:
        display.live.stop()


class Reporter:
    """Bars on a terminal; in a log, a line now and then."""

    def __init__(self, *, bars: bool = True) -> None:
        self._progress = _display(bars)
        self._console, self._live = self._progress.console, not self._progress.disable
        self._logs = bars and not self._live
        self._bars: dict[Model | str, TaskID] = {}
        self._warned: set[str] = set()
        self._logged = self._refreshed = time.monotonic()

    def warn(self, message: str) -> None:
        self._console.print(message)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.warn(message)

    @contextlib.contextmanager
    def showing(self, name: str) -> Iterator[None]:
        """`name` says what is being run."""
        self._name = name
        self._bars["scoring"] = self._progress.add_task(f"{name}: scoring", total=None)
        try:
            with self._progress if self._live else contextlib.nullcontext():
                yield
        finally:
            while self._bars:
                self._progress.remove_task(self._bars.popitem()[1])

    def training(self, model: Model, step: int, steps: int) -> None:
        if model not in self._bars:
            self._bars[model] = self._progress.add_task(f"training {model.job.entry.label}")
        elif step < self._task(model).completed:
            self._progress.reset(self._bars[model])
        self._progress.update(self._bars[model], completed=step, total=steps)

    def training_ended(self, model: Model) -> None:
        if model in self._bars:
            self._progress.remove_task(self._bars.pop(model))

    def scoring(self, cells: Iterable[Cell]) -> None:
        """Progress is in seconds of work: each cell's frames, done and expected, times its entry's time for one."""
        if time.monotonic() - self._refreshed < REFRESH_SECONDS:
            return
        self._refreshed = time.monotonic()
        cells = [cell for cell in cells if not cell.abandoned]
        known = [cell.model.seconds_per_frame for cell in cells if cell.model.seconds_per_frame]
        if known:
            usual = statistics.mean(known)
            left = sum((cell.expected_frames - cell.frames) * (cell.model.seconds_per_frame or usual) for cell in cells)
            done = sum(cell.frames * (cell.model.seconds_per_frame or 0) for cell in cells)
            self._progress.update(self._bars["scoring"], completed=done, total=done + left + 1e-9)
        if self._logs and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            for task in self._progress.tasks:
                left_text = f", about {task.time_remaining:.0f} s left" if task.time_remaining else ""
                self._console.print(f"{task.description} {task.percentage:.0f}%{left_text}")

    def timing(self, done: int, total: int) -> None:
        self._progress.update(self._bars["scoring"], description=f"{self._name}: timing", completed=done, total=total)

    def _task(self, model: Model) -> Task:
        return next(task for task in self._progress.tasks if task.id == self._bars[model])
