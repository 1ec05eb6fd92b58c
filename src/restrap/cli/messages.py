"""Messages for standard error."""

import sys


def say(message: str) -> None:
    """Write to standard error."""
    from restrap.display.tables import printable

    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr)
