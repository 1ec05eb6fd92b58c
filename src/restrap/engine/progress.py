"""A progress bar that appears only when a run turns out to be long."""

import sys
import threading
import time
from typing import Any, Self

_PATIENCE = 1.0  # seconds


class Progress:
    """With shown=None the bar appears in a terminal or a notebook, and nowhere else."""

    def __init__(self, shown: bool | None, total: int, advice: str = "") -> None:
        self._title = f"Resampling ({advice})" if advice else "Resampling"
        self._shown = shown
        self._total = total
        self._done = 0
        self._due = time.monotonic() + (0 if shown else _PATIENCE)
        self._lock = threading.Lock()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._shown = False
            if self._bar is not None:
                self._bar.stop()

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._shown is False or time.monotonic() < self._due:
                return
            if self._bar is None:
                self._start()
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def _start(self) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (self._shown or watched):
            self._shown = False
            return
        import rich.console
        import rich.progress

        console = rich.console.Console(stderr=True)
        self._bar = rich.progress.Progress(
            console=console, transient=not self._shown, redirect_stdout=False
        )
        self._bar.add_task(self._title, total=self._total)
        self._bar.start()
