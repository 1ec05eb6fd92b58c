"""The restrap command."""

import atexit
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from restrap.cli.messages import say
from restrap.cli.parser import parse
from restrap.wording import for_the_command


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels must reach a file or a pipe intact, whatever the locale.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    args = parse(sys.argv[1:] if argv is None else argv)
    try:
        if argv is None:  # otherwise the process belongs to a program that called us
            _start_quickly()
        # NumPy and Polars take longer to import than --help may take to answer.
        from restrap.cli.commands import run

        with warnings.catch_warnings(), for_the_command():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            run(args)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python would otherwise fail again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        expected = isinstance(error, ValueError | TypeError | OSError)
        say(f"restrap: {error if expected else repr(error)}")
        return 1
    return 0


def _start_quickly() -> None:
    """Import the library, without the busywork that would take much of a short run."""
    # OpenBLAS's idle threads spin for 2 ** this many cycles before they sleep; 4 is its minimum.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Modules last as long as the process, so the collector need not search them for garbage.
    gc.disable()
    importlib.import_module("restrap.cli.commands")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)  # nor anything else, once the process is ending
